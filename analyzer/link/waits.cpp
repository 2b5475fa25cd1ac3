#include <algorithm>
#include <map>
#include <optional>

#include "analyzer/link/gpu/gpu_waits.h"
#include "analyzer/link/gpu/polling.h"
#include "analyzer/link/passes.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;

// Waking from a wait takes no longer than this.
constexpr std::int64_t handover_ns = 300'000;
// A wait for what is done already takes less.
constexpr std::int64_t shortest_wait_ns = 100'000;
// Taking a finished batch from a worker may take this long, or more if the batch is large.
constexpr std::int64_t usual_fetch_ns = 3'000'000;

// Workers that are only just too slow are far rarer than ready batches that take a while to fetch.
bool is_late(const Interval& request, std::int64_t since_last_ns,
             std::span<const std::int64_t> made_ns) {
  const std::int64_t ns = request.duration_ns();
  if (ns <=
      std::max({handover_ns, std::min(usual_fetch_ns, since_last_ns / 3), since_last_ns / 20}))
    return false;
  // Where the workers are seen, one of them must have finished a batch about then.
  const auto made = std::ranges::lower_bound(made_ns, request.start_ns - usual_fetch_ns);
  return made_ns.empty() || (made != made_ns.end() && *made <= request.end_ns);
}

// A batch that the loop makes itself is work, not a wait.
void add_batch_waits(const LinkedRank& rank, std::vector<Wait>& waits) {
  std::vector<Wait> requests;
  std::vector<std::int64_t> made_ns;
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    const Role role = rank.site(span).role;
    if (!rank.is_in_loop(span)) {
      if (role == Role::loader_work) made_ns.push_back(span.end_ns());
    } else if (role == Role::loader_wait) {
      requests.push_back({.what = Wait::For::batch, .time = interval_of(span), .span = index});
    } else if (role == Role::loader_work && !requests.empty() &&
               requests.back().time.contains(span.start_ns)) {
      requests.pop_back();
    }
  }
  std::ranges::sort(made_ns);
  for (std::size_t at = 0; at < requests.size(); ++at) {
    const Interval& time = requests[at].time;
    requests[at].blocked =
        is_late(time, at == 0 ? 0 : time.end_ns - requests[at - 1].time.end_ns, made_ns);
  }
  waits.insert(waits.end(), requests.begin(), requests.end());
}

// The time around each moment in which the loop began or ended nothing.
class QuietStretches {
 public:
  explicit QuietStretches(const LinkedRank& rank) {
    Coverage declared_waits;
    for (const trace::Span& span : rank.events.spans) {
      if (!rank.is_in_loop(span)) continue;
      edges_ns_.insert(edges_ns_.end(), {span.start_ns, span.end_ns()});
      const trace::Site& site = rank.site(span);
      const bool is_operator = site.kind == Kind::op || site.kind == Kind::backward;
      const bool is_known_work = site.role != Role::none && site.role != Role::collective &&
                                 (is_operator || site.role == Role::loader_wait);
      if (is_known_work || site.kind == Kind::runtime) busy_.add(interval_of(span));
      if (site.role == Role::collective_wait) declared_waits.add(interval_of(span));
    }
    busy_ = busy_ - declared_waits;  // An operator may wait for its input.
    for (const trace::Step& step : rank.steps) {
      edges_ns_.insert(edges_ns_.end(), {step.start_ns, step.end_ns()});
    }
    std::ranges::sort(edges_ns_);
  }

  // The one that a collective's end brought to an end, if any did. The loop may be woken a little
  // before the collective's own thread gets to close its span.
  std::optional<Interval> ended_by(const Interval& collective) const {
    const std::int64_t earliest_ns = collective.end_ns - collective.duration_ns() / 10;
    std::optional<Interval> longest;
    auto next = std::ranges::lower_bound(edges_ns_, earliest_ns);
    if (next == edges_ns_.begin() && next != edges_ns_.end()) ++next;
    for (; next != edges_ns_.end() && next[-1] < collective.end_ns; ++next) {
      const Interval wait{next[-1], std::min(*next, collective.end_ns)};
      const bool ends_in_time = *next - wait.end_ns <= std::max(handover_ns, wait.duration_ns());
      const bool is_telling =
          wait.end_ns == collective.end_ns || wait.duration_ns() > collective.duration_ns() / 4;
      if (!ends_in_time || !is_telling || busy_.contains(wait.end_ns - 1)) continue;
      if (!longest || wait.duration_ns() > longest->duration_ns()) longest = wait;
    }
    return longest;
  }

  // For a send or a receive whose span ends when the loop has waited for it. Nothing if it got done
  // while the loop worked.
  std::optional<Interval> at_end_of(const Interval& collective) const {
    const auto end = std::ranges::lower_bound(edges_ns_, collective.end_ns);
    if (end == edges_ns_.begin()) return std::nullopt;
    const Interval wait{std::max(end[-1], collective.start_ns), collective.end_ns};
    if (wait.duration_ns() < shortest_wait_ns && busy_.overlap_ns(collective) > 0)
      return std::nullopt;
    return wait;
  }

 private:
  std::vector<std::int64_t> edges_ns_;
  Coverage busy_;
};

// The loop was at work until it started its last collective. One that starts as another ends may
// have been queued long before.
std::int64_t last_handed_over_ns(const LinkedRank& rank, const Wait& wait) {
  std::int64_t last_ns = wait.time.start_ns;
  Interval previous;
  const auto first =
      std::ranges::lower_bound(rank.collectives, wait.time.start_ns, {},
                               [](const Collective& each) { return each.time.end_ns; });
  for (const Collective& each : std::ranges::subrange{first, rank.collectives.end()}) {
    if (each.time.start_ns >= wait.time.end_ns) break;
    if (previous.end_ns == 0 || each.time.start_ns < previous.end_ns)
      last_ns = std::max(last_ns, each.time.start_ns);
    if (previous.end_ns == 0 || each.time.end_ns < previous.end_ns) previous = each.time;
  }
  return last_ns;
}

// PyTorch has no span for the wait. It shows as a quiet stretch that ends with the collective.
void add_collective_waits(const LinkedRank& rank, std::vector<Wait>& waits) {
  std::optional<QuietStretches> quiet;
  std::map<std::int64_t, Wait> by_start;
  for (std::size_t index = 0; index < rank.collectives.size(); ++index) {
    const Collective& collective = rank.collectives[index];
    if (collective.kernel != no_gpu_event) continue;
    Wait wait{.what = Wait::For::collective,
              .time = collective.time,
              .blocked = true,
              .collective = index};
    const bool is_in_loop = rank.is_in_loop(rank.events.spans[collective.span]);
    const SpanIndex call = rank.nesting.parent[collective.span];
    if (!is_in_loop ||
        (call != no_span && rank.events.spans[call].end_ns() < collective.time.end_ns)) {
      if (!quiet) quiet.emplace(rank);
      const std::optional<Interval> stretch =
          is_in_loop ? quiet->at_end_of(collective.time) : quiet->ended_by(collective.time);
      if (!stretch) continue;
      wait.time = *stretch;
    }
    Wait& kept = by_start.try_emplace(wait.time.start_ns, wait).first->second;
    if (wait.time.end_ns > kept.time.end_ns) kept = wait;
  }
  for (auto& [start_ns, wait] : by_start) {
    wait.time.start_ns = last_handed_over_ns(rank, wait);
    waits.push_back(std::move(wait));
  }
}

// A declared wait that found its collectives done would have blocked had the host come sooner.
void add_unblocked_collective_waits(const LinkedRank& rank, std::vector<Wait>& waits) {
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    if (rank.site(span).role != Role::collective_wait || !rank.is_in_loop(span)) continue;
    const auto next = std::ranges::partition_point(rank.collectives, [&](const Collective& each) {
      return each.time.end_ns <= span.end_ns();
    });
    if (next == rank.collectives.begin()) continue;
    if (next[-1].kernel != no_gpu_event || next[-1].time.end_ns > span.start_ns) continue;
    waits.push_back({.what = Wait::For::collective,
                     .time = interval_of(span),
                     .span = index,
                     .collective = static_cast<std::size_t>(next - rank.collectives.begin() - 1)});
  }
}

}  // namespace

std::vector<Wait> find_waits(const LinkedRank& rank) {
  std::vector<Wait> found = find_gpu_waits(rank);
  std::ranges::move(find_polling(rank), std::back_inserter(found));
  add_batch_waits(rank, found);
  add_collective_waits(rank, found);
  if (!rank.collectives.empty()) add_unblocked_collective_waits(rank, found);
  std::ranges::stable_sort(found, {}, [](const Wait& wait) { return wait.time.start_ns; });

  std::vector<Wait> waits;
  for (Wait& wait : found) {
    if (waits.empty() || wait.time.start_ns >= waits.back().time.end_ns)
      waits.push_back(std::move(wait));
  }
  return waits;
}

}  // namespace stepscope::analyzer
