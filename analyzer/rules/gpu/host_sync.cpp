// Waits for the GPU that leave it with nothing to do afterwards.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/gpu/gpu_clock.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/gpu/call_names.h"
#include "dialects/pytorch/habits.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

// Of step time, that the GPU idles after the waits.
constexpr Threshold least_share{"host-sync-share", 0.01};

// A shorter gap is what a GPU needs between two kernels that are both queued.
constexpr std::int64_t shortest_stall_ns = 5'000;

// The call that the user would have to change.
struct Culprit {
  std::string_view name;
  trace::SiteId place{};
  bool is_scalers = false;
  bool uploads = false;

  auto operator<=>(const Culprit&) const = default;
};

struct Tally {
  Places places;
  std::int64_t stalls = 0;
  std::int64_t blocked_ns = 0;
  std::int64_t idle_ns = 0;
  std::map<Culprit, std::int64_t> idle_ns_by_culprit;
};

const trace::Span& operator_of(const LinkedRank& rank, SpanIndex wait) {
  return rank.events.spans[outermost_operator(rank, wait)];
}

// Its frame tells, or else that its test for an overflow is the last thing before.
bool is_grad_scalers(const LinkedRank& rank, SpanIndex wait) {
  constexpr SpanIndex most_spans_since_test = 24;
  const SpanIndex op = outermost_operator(rank, wait);
  if (pytorch::reading_of(rank.name(rank.events.spans[op])) != pytorch::Reading::number)
    return false;
  const auto is_its_frame = [&](const trace::Span& span) {
    return rank.site(span).kind == trace::Kind::frame &&
           pytorch::is_grad_scaler_file(pytorch::read_frame(rank.name(span)).file);
  };
  if (rank.enclosing(op, is_its_frame) != no_span) return true;
  for (SpanIndex at = op; at-- > op - std::min(op, most_spans_since_test);) {
    if (pytorch::tests_for_overflow(rank.name(rank.events.spans[at]))) return true;
  }
  const std::vector<Frame>& frames = rank.stacks.frames;
  return std::ranges::any_of(rank.stacks.samples_in(interval_of(rank.events.spans[op])),
                             [&](const Sample& sample) {
                               return pytorch::is_grad_scaler_file(frames[sample.stack].file);
                             });
}

Culprit culprit_of(const LinkedRank& rank, SpanIndex wait) {
  const trace::Span& op = operator_of(rank, wait);
  const auto is_upload = [&](GpuIndex at) {
    const trace::GpuEvent& event = rank.events.gpu[at];
    return rank.site(event).kind == trace::Kind::memcpy &&
           classify_copy(rank.name(event)).direction == CopyDirection::to_device;
  };
  return {.name = rank.name(op),
          .place = rank.attribution.of(wait).place,
          .is_scalers = is_grad_scalers(rank, wait),
          .uploads = std::ranges::any_of(rank.work_issued_in(interval_of(op)), is_upload)};
}

// The waits that are there by design, which nobody should be told to remove.
class NeededWaits {
 public:
  explicit NeededWaits(const LinkedRank& rank) : rank_{rank} {
    const auto is_kernel = [&](GpuIndex at) {
      return rank.site(rank.events.gpu[at]).kind == trace::Kind::kernel;
    };
    bool has_loader = false;
    for (const trace::Span& span : rank.events.spans) {
      const trace::Role role = rank.site(span).role;
      has_loader |= role == trace::Role::loader_wait || role == trace::Role::loader_work;
      if (role == trace::Role::optimizer_step && span.duration_ns > shortest_host_update_ns &&
          std::ranges::none_of(rank.work_issued_in(interval_of(span)), is_kernel))
        host_updates_.add(interval_of(span));
    }
    is_benchmark_ = !has_loader && waits_like_a_benchmark();
  }

  bool contains(const Wait& wait) const {
    return feeds_host_update(wait) || (is_benchmark_ && is_explicit(wait));
  }

 private:
  // A shorter one without kernels has had nothing to update.
  static constexpr std::int64_t shortest_host_update_ns = 200'000;

  // An optimizer on the host cannot begin before its gradients have come.
  bool feeds_host_update(const Wait& wait) const {
    const Interval* update = host_updates_.find({wait.time.start_ns, end_of_time_ns});
    if (update == nullptr || update->start_ns <= wait.time.end_ns) return update != nullptr;
    return std::ranges::all_of(
        rank_.work_issued_in({wait.time.end_ns, update->start_ns}), [this](GpuIndex at) {
          return rank_.site(rank_.events.gpu[at]).kind != trace::Kind::kernel;
        });
  }

  bool is_explicit(const Wait& wait) const {
    return wait.what == Wait::For::gpu_result &&
           is_explicit_sync(rank_.name(operator_of(rank_, wait.span)));
  }

  bool closes_step(const Wait& wait) const {
    const auto next =
        std::ranges::upper_bound(rank_.periods, wait.time.start_ns, {}, &Interval::start_ns);
    if (next == rank_.periods.begin() || !next[-1].contains(wait.time.start_ns)) return false;
    return rank_.work_issued_in({wait.time.end_ns, std::max(next[-1].end_ns, wait.time.end_ns)})
               .empty() ||
           rank_.work_issued_in({next[-1].start_ns, wait.time.start_ns}).empty();
  }

  // A loop without data that waits between its steps, and at most between their phases, does so to
  // time them. Where there are no steps, long runs of launches stand for them.
  bool waits_like_a_benchmark() const {
    constexpr std::int64_t most_in_a_step = 4;
    constexpr std::int64_t fewest_launches = 50;
    std::int64_t syncs = 0;
    std::int64_t closing = 0;
    for (const Wait& wait : rank_.waits) {
      if (!rank_.steady.contains(wait.time.start_ns) || !is_explicit(wait)) continue;
      ++syncs;
      closing += closes_step(wait);
    }
    if (rank_.steps.empty()) return syncs * fewest_launches <= std::ssize(rank_.work_by_issue);
    return syncs <= most_in_a_step * closing;
  }

  const LinkedRank& rank_;
  bool is_benchmark_ = false;
  Coverage host_updates_;
};

// A wait with no launch after it, such as a profiler's own as it stops, holds nothing up.
bool is_judged(const LinkedRank& rank, const Wait& wait) {
  return wait.what == Wait::For::gpu_result && rank.steady.contains(wait.time.start_ns) &&
         rank.site(rank.events.spans[wait.span]).role != trace::Role::device_allocation &&
         wait.time.end_ns <= rank.launches[rank.work_by_issue.back()].issued_ns;
}

Coverage busy_time(const LinkedRank& rank) {
  const Coverage work = rank.activity[Part::compute] | rank.activity[Part::communication] |
                        rank.activity[Part::untraced];
  Coverage busy;
  for (const Interval& part : work.parts())
    busy.add({part.start_ns, part.end_ns + shortest_stall_ns});
  return busy;
}

// Waiting for work that has more queued behind it only keeps the host from running too far ahead.
bool drains_the_gpu(const LinkedRank& rank, const Wait& wait) {
  const Coverage& compute = rank.activity[Part::compute];
  const Interval after{wait.time.end_ns, wait.time.end_ns + 2 * shortest_stall_ns};
  return wait.blocked && compute.overlap_ns(after) <= shortest_stall_ns;
}

// A wait costs the host its lead over the GPU. The idle time that follows is its fault as far as
// that lead would have covered it.
Tally count_stalls(const LinkedRank& rank, std::span<const Wait* const> waits,
                   const NeededWaits& needed) {
  Tally tally{.places = Places{rank}};
  const Coverage busy = busy_time(rank);
  const Coverage working = busy | rank.activity[Part::copy];
  std::int64_t lead_ns = 0;
  SpanIndex to_blame = no_span;  // The last wait that is not small beside the others.
  std::int64_t longest_ns = 0;   // Of the waits that make up the lead.
  for (std::size_t at = 0; at < waits.size(); ++at) {
    const Wait& wait = *waits[at];
    if (needed.contains(wait)) {
      lead_ns = 0;
      continue;
    }
    if (lead_ns == 0) longest_ns = 0;
    if (wait.blocked) tally.blocked_ns += wait.time.duration_ns();
    if (drains_the_gpu(rank, wait)) {
      ++tally.stalls;
      lead_ns += working.overlap_ns(wait.time);
      if (4 * wait.time.duration_ns() >= longest_ns) to_blame = wait.span;
      longest_ns = std::max(longest_ns, wait.time.duration_ns());
    }
    const Interval until_next{wait.time.end_ns, at + 1 < waits.size()
                                                    ? waits[at + 1]->time.start_ns
                                                    : rank.steady.parts().back().end_ns};
    const std::int64_t idle_ns =
        std::min(until_next.duration_ns() - busy.overlap_ns(until_next), lead_ns);
    if (idle_ns <= 0) continue;
    lead_ns -= idle_ns;
    tally.idle_ns += idle_ns;
    tally.idle_ns_by_culprit[culprit_of(rank, to_blame)] += idle_ns;
    tally.places.add(to_blame, idle_ns);
  }
  return tally;
}

std::string advise(const LinkedRank& rank, const Culprit& culprit) {
  using pytorch::Reading;
  if (culprit.is_scalers) {
    return "That read is the gradient scaler's own. Give the optimizer fused=True, which takes the "
           "scaler's result on the GPU. In bf16, no scaler is needed.";
  }
  constexpr std::string_view later =
      "Queue the next work before you wait, and read results a step later.";
  const Reading reading = pytorch::reading_of(culprit.name);
  Wording fix{.pytorch = later, .engine = later, .neutral = later};
  if (reading == Reading::size) {
    return culprit.uploads ? "It waits for indices from the host. Keep those on the GPU."
                           : "It waits for a size that depends on values. Keep the shape fixed, "
                             "with a mask and torch.where.";
  }
  if (reading == Reading::nothing) {
    fix.pytorch = "Remove that synchronize() from the loop. To time the GPU, use torch.cuda.Event.";
    fix.engine = "Remove that `synchronize` from the loop.";
  } else if (reading == Reading::number) {
    fix.pytorch = "Keep that value on the GPU, and call its .item() only every few steps.";
    fix.engine = "Keep that value on the GPU, and call its `item` a step later.";
  } else if (reading == Reading::truth) {
    fix.pytorch =
        "An `if` or an assert reads that tensor. Choose with torch.where, or test it only every "
        "few steps.";
  } else if (culprit.uploads) {
    fix.pytorch = "Make that copy with non_blocking=True, from pinned memory.";
    fix.engine = "Make that copy with `{.non_blocking = true}`, from pinned memory.";
  } else if (reading == Reading::copy) {
    fix.pytorch = "Keep that tensor on the GPU, and call its .cpu() only every few steps.";
  }
  return fix.for_trace(rank);
}

Finding describe(const Tally& tally, const LinkedRank& rank) {
  const Culprit worst = costliest_of(tally.idle_ns_by_culprit);
  const std::string culprit{worst.name};
  const std::string place = rank.place_name(worst.place);
  const std::int64_t others = std::ssize(tally.idle_ns_by_culprit) - 1;
  return {
      .title = "The host waits for the GPU, which then runs out of work",
      .summary = fmt::format("The host is blocked for {}. Its launches then come late and the GPU "
                             "idles for {}, most of all after {}",
                             per_step(rank, tally.blocked_ns, format_duration),
                             per_step(rank, tally.idle_ns, format_duration), culprit),
      .location = place.empty() ? tally.places.costliest() : place,
      .fix = advise(rank, worst),
      .assumption = others == 0
                        ? "Assumes that the host can go on without every one of these results."
                        : fmt::format("Assumes that the host no longer waits there, nor in {}.",
                                      format_count(others, "other call")),
      .evidence = {{"stalls", tally.stalls},
                   {"blocked_ns", tally.blocked_ns},
                   {"gpu_idle_ns", tally.idle_ns},
                   {"costliest_call", culprit}},
      .observed_ns = tally.idle_ns,
  };
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  std::vector<const Wait*> waits;
  for (const Wait& wait : rank.waits) {
    if (!is_judged(rank, wait)) continue;
    waits.push_back(&wait);
  }
  if (waits.empty()) return Clean{};
  if (find_early_work(rank).is_common) return NotChecked{early_work_remedy};
  const NeededWaits needed{rank};
  const Tally tally = count_stalls(rank, waits, needed);
  const double share = share_of(tally.idle_ns, rank.steady.total_ns());
  if (tally.idle_ns == 0 || share < subject.thresholds[least_share]) return Clean{};
  // Only the scaler's own fix takes its read away.
  const bool cures_scaler = costliest_of(tally.idle_ns_by_culprit).is_scalers;
  Edit edit;
  for (const Wait* wait : waits) {
    if (!needed.contains(*wait) && (cures_scaler || !is_grad_scalers(rank, wait->span)))
      edit.unblocked_calls.push_back(wait->span);
  }
  return Diagnosis{describe(tally, rank), std::move(edit)}.at(
      tally.places.weighed(share, subject.thresholds[least_share]));
}

}  // namespace

Rule host_sync_rule() {
  return {.name = "host-sync",
          .needs = {Need::detail, Need::launches, Need::gpu_idle_time},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
