// A loop that indexes a tensor one element at a time, where one operator could do them all.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/operators/indexing_loops.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Of step time.
constexpr Threshold least_share{"elementwise-indexing-share", 0.01};
constexpr Threshold least_repeats{"indexing-repeats", 10, true};

Interval time_of(const LinkedRank& rank, const IndexingLoop& loop) {
  return {rank.events.spans[loop.calls.front()].start_ns,
          rank.events.spans[loop.calls.back()].end_ns()};
}

// One turn of the loop is left, with its waits for the GPU.
void vectorize(const LinkedRank& rank, const Interval& time, std::int64_t repeats, Edit& edit) {
  const double keeps = 1 / static_cast<double>(repeats);
  edit.scale_host(time, keeps);
  for (const GpuIndex at : rank.work_issued_in(time)) {
    if (rank.site(rank.events.gpu[at]).role != trace::Role::collective) edit.scale_gpu(at, keeps);
  }
  unblock_waits_in(rank, {time.start_ns, time.end_ns - time.duration_ns() / repeats}, edit);
}

// By loop: the stretches of the backward pass that differentiate it.
std::vector<std::vector<Interval>> derivatives_of(const LinkedRank& rank,
                                                  std::span<const IndexingLoop> loops) {
  std::vector<std::vector<Interval>> stretches(loops.size());
  auto previous = loops.end();
  for (const SpanIndex at : rank.selected_spans()) {
    const trace::Span& span = rank.events.spans[at];
    const SpanIndex forward = rank.attribution.forward[at];
    if (forward == no_span || rank.site(span).kind != trace::Kind::backward) continue;
    const auto next = std::ranges::upper_bound(
        loops, forward, {}, [](const IndexingLoop& each) { return each.calls.front(); });
    if (next == loops.begin() ||
        !time_of(rank, next[-1]).contains(rank.events.spans[forward].start_ns)) {
      previous = loops.end();
      continue;
    }
    const auto loop = next - 1;
    std::vector<Interval>& own = stretches[loop - loops.begin()];
    if (std::exchange(previous, loop) != loop) own.push_back(interval_of(span));
    own.back().end_ns = std::max(own.back().end_ns, span.end_ns());
  }
  return stretches;
}

constexpr Wording advice{.pytorch = "Compute on the whole tensor, or read it once with tolist().",
                         .engine = "Compute on the whole tensor, or read it once with to_vector().",
                         .neutral = "Compute on the whole tensor."};

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const std::vector<IndexingLoop> loops =
      find_indexing_loops(rank, Operators{rank}, std::llround(subject.thresholds[least_repeats]));
  if (loops.empty()) return Clean{};

  const std::vector<std::vector<Interval>> derivatives = derivatives_of(rank, loops);
  Edit edit;
  Places places{rank};
  std::int64_t observed_ns = 0;
  std::int64_t backward_ns = 0;
  for (std::size_t at = 0; at < loops.size(); ++at) {
    const Interval time = time_of(rank, loops[at]);
    vectorize(rank, time, loops[at].repeats, edit);
    std::int64_t loop_ns = time.duration_ns();
    for (const Interval& stretch : derivatives[at]) {
      vectorize(rank, stretch, loops[at].repeats, edit);
      loop_ns += stretch.duration_ns();
      backward_ns += stretch.duration_ns();
    }
    places.add(loops[at].calls.front(), loop_ns);
    observed_ns += loop_ns;
  }
  // On a GPU, even a short loop may empty the queue.
  if (!rank.has_gpu_work() &&
      share_of(observed_ns, rank.steady.total_ns()) < subject.thresholds[least_share])
    return Clean{};
  const IndexingLoop& longest = *std::ranges::max_element(loops, {}, &IndexingLoop::repeats);
  return Diagnosis{
      {.title = "A loop indexes a tensor one element at a time",
       .summary = fmt::format("The longest makes {} and calls {}. Such loops take {}{}",
                              format_count(longest.repeats, "turn"),
                              format_count(std::ssize(longest.calls), "operator"),
                              per_step(rank, observed_ns, format_duration),
                              backward_ns > 0 ? ", with their backward pass" : ""),
       .location = places.costliest(),
       .fix = advice.for_trace(rank),
       .assumption =
           "Assumes that operators on the whole tensor take as long as one turn of the loop.",
       .evidence = {{"loops", std::ssize(loops)},
                    {"most_repeats", longest.repeats},
                    {"backward_ns", backward_ns}},
       .places = places.weighed(),
       .observed_ns = observed_ns},
      std::move(edit)};
}

}  // namespace

Rule elementwise_indexing_rule() {
  return {.name = "elementwise-indexing",
          .needs = {Need::detail, Need::operators},
          .thresholds = {least_repeats, least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
