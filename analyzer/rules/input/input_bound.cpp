// The loop spends a good part of each step waiting for its batches, or making them.
#include <fmt/format.h>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/gpu/gpu_presence.h"
#include "analyzer/rules/input/batch_making.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// A wait costs nothing while the GPU still has work, so this much of it must leave the GPU idle.
constexpr double least_exposed_share = 0.2;
// A line that takes this much of a batch's time is worth naming.
constexpr double notable_line_share = 0.25;
// Of the wait. Where more workers remove this much, nobody needs to rewrite anything.
constexpr double most_of_the_wait = 0.8;

std::optional<std::int64_t> workers_needed(const LoaderUse& loader) {
  if (!loader.make_ns) return std::nullopt;
  return std::max<std::int64_t>((*loader.make_ns + loader.use_ns() - 1) / loader.use_ns(), 1);
}

struct Remedy {
  std::string fix;
  std::string assumption =
      "Assumes that workers with cores to spare have every batch ready in time.";
  double removes = 1;  // Of the wait.
  std::optional<Doubt> doubt;
};

Remedy for_ready_batches(const LoaderUse& loader, std::string_view option) {
  const std::int64_t taking_ns = (loader.wait_ns - loader.late_ns) / std::ssize(loader.requests);
  const std::string why = fmt::format(
      "the batches are ready, but taking one from a worker costs {}", format_duration(taking_ns));
  // About half of a worker's time goes into sharing what it has made.
  const double removes = 1 - share_of(*loader.make_ns / 2, taking_ns);
  if (removes > 0.25) {
    return {fmt::format("Set {} to 0: {}, and making it only {}.", option, why,
                        format_duration(*loader.make_ns)),
            "Assumes that the loop makes a batch in half a worker's time, with nothing to share.",
            removes, Doubt{0.3, 2}};
  }
  return {fmt::format("Hand over less: fewer tensors for a batch, in narrower types, or larger "
                      "batches. At present {}.",
                      why),
          "Assumes that this halves that cost.", 0.5, Doubt{0.3, 2}};
}

std::string_view how_to_make_cheaper(const BatchMaking& making) {
  if (making.mostly_waits())
    return "Keep the data in memory or on a local disk, in a few large files";
  if (making.line_share < notable_line_share)
    return "Make batches cheaper: prepare the data once, ahead of training";
  if (making.line.callee.empty() && !making.line.location.empty())
    return "Make that line cheaper: work on whole arrays instead of in a Python loop";
  return "Do that work once, ahead of training, and store the result";
}

Remedy choose_remedy(const LoaderUse& loader, const BatchMaking& making, const LinkedRank& rank) {
  const std::string option =
      Wording{"num_workers", "LoaderOptions::workers", "the number of workers"}.for_trace(rank);
  const std::optional<std::int64_t> needed = workers_needed(loader);
  if (!needed) {
    return {fmt::format(
        "Batches must come {:.1f} times as fast: raise {} by that factor, or make a batch cheaper.",
        1 + share_of(loader.exposed_ns, loader.use_ns() * std::ssize(loader.requests)), option)};
  }
  const std::int64_t make_ns = *loader.make_ns;
  const std::string pace = fmt::format("a batch takes {} to make and {} to use",
                                       format_duration(make_ns), format_duration(loader.use_ns()));
  const std::int64_t hiccups_ns = loader.hiccups.overlap_ns(rank.steady);
  if (*loader.workers > 0 && 2 * (loader.late_ns - hiccups_ns) < loader.wait_ns - hiccups_ns)
    return for_ready_batches(loader, option);
  if (*needed <= *loader.workers) {
    const Interval longest = std::ranges::max(loader.requests, {}, [](const BatchRequest& each) {
                               return each.time.duration_ns();
                             }).time;
    return {fmt::format(
        "Raise prefetch_factor by {}: the workers keep up on average ({}), but not at all times.",
        longest.duration_ns() / (loader.use_ns() * *loader.workers) + 1, pace)};
  }
  const std::int64_t now_ns = making.pace_ns(make_ns, *loader.workers);
  const auto removed_by = [&](std::int64_t new_make_ns, std::int64_t workers) {
    return std::clamp(
        share_of(now_ns - making.pace_ns(new_make_ns, workers), now_ns - loader.use_ns()), 0.0,
        1.0);
  };
  const std::int64_t workers = std::max(std::min(*needed, making.most_workers), *loader.workers);
  const double by_workers = removed_by(make_ns, workers);
  const std::string more_workers = fmt::format("Set {} to {}", option, workers);
  if (workers == *needed && by_workers >= most_of_the_wait) {
    return {.fix = fmt::format(
                "{}{}: {}.{}", more_workers, making.cores ? "" : " or more", pace,
                making.mostly_waits() ? " The workers mostly wait, so they need few cores." : ""),
            .removes = by_workers};
  }
  const std::string limit =
      making.cores
          ? fmt::format("this rank has {:.3g} core{}", *making.cores, *making.cores == 1 ? "" : "s")
          : fmt::format("it would take {} to keep up", format_count(*needed, "worker"));
  const std::string of_workers =
      by_workers < 1 - most_of_the_wait
          ? fmt::format("More workers would not help, since {}.", limit)
          : fmt::format(
                "Or set {} to {}, which ends {} of the wait. More would not help, since {}.",
                option, workers, format_share(by_workers), limit);
  const std::string_view cheaper = how_to_make_cheaper(making);
  const double by_line =
      removed_by(static_cast<std::int64_t>(static_cast<double>(make_ns) * (1 - making.line_share)),
                 *loader.workers);
  if (making.line_share < notable_line_share) {
    return {fmt::format("{}: {}. {}", cheaper, pace, of_workers),
            "Assumes that every batch is then ready in time."};
  }
  if (by_line < by_workers) {
    return {fmt::format("{}, and no more, since {}: {}. {}, for the rest.", more_workers, limit,
                        pace, cheaper),
            "Assumes that those workers keep their cores busy.", by_workers, Doubt{0.5, 1}};
  }
  return {fmt::format("{}. {}", cheaper, of_workers), "Assumes that this line then takes no time.",
          by_line};
}

std::string about_line(const LoaderUse& loader, const BatchMaking& making) {
  if (making.line_share < notable_line_share) return {};
  const std::string_view waiting = 2 * making.storage_share > making.waiting_share
                                       ? "waiting for storage"
                                       : "waiting, as for a network or a lock";
  const std::string_view how = making.mostly_waits() ? waiting : "computing";
  return fmt::format(". {} takes {} of the {} of a batch, {}", making.line.describe(),
                     format_duration(static_cast<std::int64_t>(
                         making.line_share * static_cast<double>(*loader.make_ns))),
                     format_duration(*loader.make_ns), how);
}

std::string who_makes_batches(const LoaderUse& loader) {
  if (!loader.workers) return {};
  if (*loader.workers == 0) return ", which the loop makes itself";
  return " from " + format_count(*loader.workers, "worker");
}

Finding describe(const LoaderUse& loader, const BatchMaking& making, const Remedy& remedy,
                 const LinkedRank& rank) {
  const double share = share_of(loader.wait_ns, loader.steady_ns);
  const std::int64_t batches = std::ssize(loader.requests);
  Finding finding{
      .title = rank.has_gpu_work() ? "The GPU waits for the data loader"
                                   : "The loop waits for the data loader",
      .summary = fmt::format("{} of step time, {} for each of {} batch{}{}{}", format_share(share),
                             format_duration(loader.wait_ns / batches), format_count(batches),
                             batches == 1 ? "" : "es", who_makes_batches(loader),
                             about_line(loader, making)),
      .location = making.line_share < notable_line_share || making.line.location.empty()
                      ? loader.location
                      : making.line.location,
      .fix = remedy.fix,
      .assumption = remedy.assumption,
      .evidence = {{"share_of_step_time", share},
                   {"batches", batches},
                   {"exposed_ns", loader.exposed_ns},
                   {"use_ns_per_batch", loader.use_ns()}},
      .observed_ns = loader.wait_ns,
      .doubt = remedy.doubt,
  };
  if (const auto needed = workers_needed(loader)) {
    finding.evidence.insert(finding.evidence.end(), {{"make_ns_per_batch", *loader.make_ns},
                                                     {"workers", *loader.workers},
                                                     {"workers_needed", *needed}});
  }
  if (making.line.weight > 0) {
    finding.evidence.insert(finding.evidence.end(),
                            {{"line_share_of_batch", making.line_share},
                             {"waiting_share_of_batch", making.waiting_share}});
  }
  if (making.cores) finding.evidence.emplace_back("cores", *making.cores);
  return finding;
}

Diagnosis blame_restarts(const LoaderUse& loader, const LinkedRank& rank) {
  const std::int64_t lost_ns = loader.restarting.overlap_ns(rank.steady);
  const double share = share_of(lost_ns, loader.steady_ns);
  // Workers that stay must still make the first batch of each pass.
  const double keeps =
      std::min(share_of(loader.make_ns.value_or(0) * loader.restarts, lost_ns), 1.0);
  Edit fix;
  for (const Interval& time : loader.restarting.parts()) fix.scale_host(time, keeps);
  return {{.title = "The loader starts its workers anew for each epoch",
           .summary = fmt::format("{} of step time, {} for each of {}", format_share(share),
                                  format_duration(lost_ns / loader.restarts),
                                  format_count(loader.restarts, "start")),
           .location = loader.location,
           .fix = "Keep the workers: persistent_workers=True.",
           .assumption = "Assumes that an epoch then waits only for its first batch to be made.",
           .evidence = {{"share_of_step_time", share}, {"restarts", loader.restarts}},
           .observed_ns = lost_ns},
          std::move(fix)};
}

Diagnosis blame_by_summaries(const SummarizedWait& all, const LinkedRank& rank) {
  const double share = share_of(all.wait_ns, all.steps_ns);
  Finding finding{.title = "The loop waits for the data loader",
                  .summary = fmt::format(
                      "{} of step time by the summaries of {}, mostly in steps without detail",
                      format_share(share), format_count(all.steps, "step")),
                  .fix =
                      "Run stepscope capture over some of the waits, to tell slow batches from too "
                      "few workers.",
                  .evidence = {{"share_of_step_time", share}},
                  .observed_ns = all.wait_ns};
  // A summary does not tell whether a GPU had work meanwhile.
  if (may_use_gpu(rank)) return {std::move(finding)};
  finding.assumption = "Assumes that every batch is ready in time.";
  finding.saving_ns_per_step = finding.saving_alone_ns_per_step = all.wait_ns / all.steps;
  finding.saving_ns = all.wait_ns / all.steps * std::max<std::int64_t>(std::ssize(rank.periods), 1);
  return {std::move(finding)};
}

Verdict check(const Subject& subject) {
  if (const auto missed = missed_loader_wait(subject))
    return blame_by_summaries(*missed, subject.rank);
  if (subject.rank.periods.empty()) return NotChecked{ask_for_detail};
  const LoaderUse loader{subject.rank};
  if (loader.requests.empty()) return no_loader_seen(subject.rank);
  const double threshold = subject.thresholds[input_bound_share];
  if (hardly_waits(subject, threshold)) return Clean{};
  const std::int64_t hiccups_ns = loader.hiccups.overlap_ns(subject.rank.steady);
  if (share_of(loader.wait_ns - hiccups_ns, loader.steady_ns - hiccups_ns) < threshold ||
      share_of(loader.exposed_ns, loader.steady_ns) < threshold * least_exposed_share) {
    return Clean{};
  }
  // Where the other batches are ready, keeping the workers is the surer gain.
  const std::int64_t restarting_ns = loader.restarting.overlap_ns(subject.rank.steady);
  if (2 * restarting_ns > loader.wait_ns ||
      (4 * restarting_ns > loader.wait_ns && restarting_ns > loader.late_ns))
    return blame_restarts(loader, subject.rank);
  Edit fix;
  const BatchMaking making{subject.rank, loader};
  const Remedy remedy = choose_remedy(loader, making, subject.rank);
  for (const BatchRequest& request : loader.requests) {
    if (!loader.hiccups.overlaps(request.time)) fix.scale_host(request.time, 1 - remedy.removes);
  }
  return Diagnosis{describe(loader, making, remedy, subject.rank), std::move(fix)}.at(weigh_places(
      loader.wait_ns_by_location, share_of(loader.wait_ns, loader.steady_ns), threshold));
}

}  // namespace

Rule input_bound_rule() {
  return {.name = "input-bound",
          .needs = {Need::batches},
          .thresholds = {input_bound_share},
          .check = check};
}

}  // namespace stepscope::analyzer
