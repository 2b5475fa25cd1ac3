// Device memory that still comes from the driver, or goes back to it, after warm-up.
#include <fmt/format.h>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/gpu/call_names.h"

namespace stepscope::analyzer {
namespace {

// Of step time. Less will do if it recurs.
constexpr Threshold least_share{"allocator-churn-share", 0.01};

// An allocator may drain the GPU so long before it frees, and that wait goes with the free.
constexpr std::int64_t drain_lead_ns = 20'000;

bool asks_the_driver(const LinkedRank& rank, SpanIndex index) {
  const trace::Span& call = rank.events.spans[index];
  if (rank.site(call).role != trace::Role::device_allocation) return false;
  const SpanIndex parent = rank.nesting.parent[index];
  if (parent != no_span && rank.site(rank.events.spans[parent]).kind == trace::Kind::runtime)
    return false;
  return asks_driver_for_device_memory(rank.name(call));
}

struct Tally {
  Places places;
  std::vector<SpanIndex> calls;
  std::int64_t total_ns = 0;
  std::int64_t steps = 0;  // With such calls.
  std::map<std::string_view, std::int64_t> ns_by_name;
};

// A run's first step fills the cache, even if it took no longer for that.
bool is_first_of_run(const LinkedRank& rank, const Interval& period) {
  return !rank.steps.empty() && rank.steps.front().number <= 1 &&
         rank.steps.front().start_ns == period.start_ns && rank.steps.size() > 1;
}

Tally count_calls(const LinkedRank& rank) {
  Tally tally{.places = Places{rank}};
  for (const Interval& period : rank.periods) {
    if (is_first_of_run(rank, period)) continue;
    const std::size_t before = tally.calls.size();
    for (const SpanIndex index : rank.spans_in(period)) {
      if (!asks_the_driver(rank, index)) continue;
      const trace::Span& call = rank.events.spans[index];
      tally.calls.push_back(index);
      tally.total_ns += call.duration_ns;
      tally.ns_by_name[rank.name(call)] += call.duration_ns;
      tally.places.add(index, call.duration_ns);
    }
    tally.steps += tally.calls.size() > before;
  }
  return tally;
}

// empty_cache frees by itself. An allocator that is short of memory frees inside an operator.
std::string advise(const Tally& tally, const LinkedRank& rank) {
  const bool empties_cache = std::ranges::any_of(tally.calls, [&](SpanIndex call) {
    return is_free(rank.name(rank.events.spans[call])) && outermost_operator(rank, call) == call;
  });
  constexpr std::string_view neutral = "Allocate the buffers once, or take them from a pool.";
  constexpr Wording for_emptying{
      .pytorch = "Remove torch.cuda.empty_cache() from the loop.",
      .engine = "Remove empty_cache from the loop, and leave STEPSCOPE_CUDA_CACHE unset.",
      .neutral = neutral};
  constexpr Wording for_growth{
      .pytorch =
          "The cached blocks do not fit the requests. Set "
          "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
      .engine = "Run the largest batch first, and leave STEPSCOPE_CUDA_CACHE unset.",
      .neutral = neutral};
  return (empties_cache ? for_emptying : for_growth).for_trace(rank);
}

Diagnosis diagnose(const Tally& tally, const LinkedRank& rank) {
  Edit edit;
  for (const SpanIndex index : tally.calls) {
    const trace::Span& call = rank.events.spans[index];
    edit.scale_span(rank, index, 0);
    const bool frees = is_free(rank.name(call));
    unblock_waits_in(rank, {call.start_ns - (frees ? drain_lead_ns : 0), call.end_ns()}, edit);
  }
  const std::string costliest{costliest_of(tally.ns_by_name)};
  return {{
              .title = "GPU memory is allocated or freed through the driver after warm-up",
              .summary = fmt::format("{} in {} of {} take {}, most of all in {}",
                                     format_count(std::ssize(tally.calls), "call"), tally.steps,
                                     format_count(std::ssize(rank.periods), "step"),
                                     format_duration(tally.total_ns), costliest),
              .location = tally.places.costliest(),
              .fix = advise(tally, rank),
              .assumption = "Assumes that a cache serves them all at no cost.",
              .evidence = {{"calls", std::ssize(tally.calls)},
                           {"steps", tally.steps},
                           {"costliest_call", costliest}},
              .observed_ns = tally.total_ns,
          },
          std::move(edit)};
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Tally tally = count_calls(rank);
  if (tally.calls.empty()) return Clean{};
  if (rank.steps.empty()) {
    constexpr Wording remedy{
        .pytorch = "without steps, warm-up cannot be told apart; call prof.step() in the loop",
        .engine = "without steps, warm-up cannot be told apart; mark the steps",
        .neutral = "without steps, warm-up cannot be told apart; mark the steps",
        .nsight =
            "without steps, warm-up cannot be told apart; mark each with an NVTX range \"step\"",
        .recorded_pytorch =
            "without steps, warm-up cannot be told apart; call stepscope.step() in the loop"};
    return NotChecked{remedy.for_trace(rank)};
  }
  const bool recurs = tally.steps > 1 && 2 * tally.steps >= std::ssize(rank.periods);
  const double share = share_of(tally.total_ns, rank.steady.total_ns());
  const double least = recurs ? 0 : subject.thresholds[least_share];
  if (share < least) return Clean{};
  return diagnose(tally, rank).at(tally.places.weighed(share, least));
}

}  // namespace

Rule allocator_churn_rule() {
  return {.name = "allocator-churn",
          .needs = {Need::detail, Need::launches},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
