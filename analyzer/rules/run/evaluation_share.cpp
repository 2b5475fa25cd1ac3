// Evaluation takes much of the time that was meant for training.
#include <fmt/format.h>

#include "analyzer/rules/run/rarer_pauses.h"
#include "dialects/pytorch/pauses.h"

namespace stepscope::analyzer {
namespace {

// Of the loop's time.
constexpr Threshold least_share{"evaluation-share", 0.2};
constexpr double advised_share = 0.05;

std::string advise(const LinkedRank&, std::string_view call, std::int64_t every) {
  if (every == 0) return "Evaluate less often.";
  switch (pytorch::trainer_behind(call)) {
    case pytorch::Trainer::transformers:
      return fmt::format(
          "Evaluate less often: TrainingArguments(eval_strategy=\"steps\", eval_steps={}).", every);
    case pytorch::Trainer::lightning:
      return fmt::format(
          "Evaluate less often: Trainer(val_check_interval={}, check_val_every_n_epoch=None), "
          "which counts batches.",
          every);
    case pytorch::Trainer::none: break;
  }
  return fmt::format("Evaluate every {} steps or less often.", every);
}

Verdict check(const Subject& subject) {
  return check_pauses(subject, evaluating, least_share, advised_share,
                      {"Evaluation takes much of the run", "evaluation", advise});
}

}  // namespace

Rule evaluation_share_rule() {
  return {.name = "evaluation-share",
          .needs = {Need::evaluations},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
