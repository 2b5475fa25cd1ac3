// The loop stands still while the model is saved, and that happens often.
#include <fmt/format.h>

#include "analyzer/evidence/wording.h"
#include "analyzer/rules/run/rarer_pauses.h"
#include "dialects/pytorch/pauses.h"

namespace stepscope::analyzer {
namespace {

// Of the loop's time.
constexpr Threshold least_share{"checkpoint-stall-share", 0.05};
constexpr double advised_share = 0.02;

std::string advise(const LinkedRank&, std::string_view call, std::int64_t every) {
  const pytorch::Trainer trainer = pytorch::trainer_behind(call);
  if (every > 0 && trainer == pytorch::Trainer::transformers) {
    return fmt::format(
        "Save less often: TrainingArguments(save_strategy=\"steps\", save_steps={}).", every);
  }
  if (every > 0 && trainer == pytorch::Trainer::lightning) {
    return fmt::format("Save less often: ModelCheckpoint(every_n_train_steps={}).", every);
  }
  const std::string rarer =
      every > 0 ? fmt::format("Save every {} steps or less often.", every) : "Save less often.";
  return pytorch::is_background_save(call)
             ? rarer + " The loop still waits while async_save copies the state."
             : rarer;
}

Verdict check(const Subject& subject) {
  return check_pauses(subject, saving, least_share, advised_share,
                      {"The loop waits for checkpoints", "save", advise});
}

}  // namespace

Rule checkpoint_stall_rule() {
  return {.name = "checkpoint-stall",
          .needs = {Need::checkpoints},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
