// A loop of queries shows in the trace. A loop that reads pinned memory may show nothing at all,
// and is told from work by ending with the kernel before it, time after time.
#include "analyzer/link/gpu/polling.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analyzer/link/host/loop_walk.h"
#include "dialects/gpu/call_names.h"
#include "dialects/pytorch/habits.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

constexpr std::int64_t shortest_ns = 200'000;
constexpr std::size_t fewest_polls = 3;
constexpr std::int64_t clock_slack_ns = 5'000;
// A kernel may write its flag so long before it ends, and the host needs a while to go on.
constexpr std::int64_t most_lead_ns = 100'000;
constexpr std::int64_t most_lag_ns = 50'000;
constexpr std::size_t fewest_spins = 3;

// The stretches that follow the launches of one kernel.
struct Spins {
  // Work that happens to last as long as the GPU's takes the same time whenever it runs.
  bool follow_the_gpu() const {
    if (waits.size() < fewest_spins || 3 * waits.size() < 2 * launches) return false;
    const auto [least, most] = std::ranges::minmax(
        waits | std::views::transform([](const Wait& wait) { return wait.time.duration_ns(); }));
    return has_polls || 2 * early > waits.size() || most - least > 2 * (most_lead_ns + most_lag_ns);
  }

  std::vector<Wait> waits;   // Those that ended with it.
  std::size_t launches = 0;  // After which the loop was quiet for long.
  std::size_t early = 0;     // The waits that ended before it did.
  bool has_polls = false;
};

class PollingFinder {
 public:
  explicit PollingFinder(const LinkedRank& rank) : rank_{rank} {}

  // `gap` lies between the launch of that work and the next.
  void search(GpuIndex work, const Interval& gap) {
    if (gap.duration_ns() < shortest_ns) return;
    const auto is_work = [this](SpanIndex span) {
      return is_loop_work(rank_, rank_.events.spans[span]) && !is_poll(span);
    };
    Interval longest;
    walk_loop(rank_, gap, is_work, [&](const Stretch& stretch) {
      if (stretch.time.duration_ns() < shortest_ns || is_known_work(stretch.inside)) return;
      if (!add_queries(stretch.time) && stretch.time.duration_ns() > longest.duration_ns())
        longest = stretch.time;
    });
    if (longest.duration_ns() > 0) add_spin(work, longest);
  }

  std::vector<Wait> finish() && {
    for (auto& [kernel, spins] : spins_) {
      if (spins.follow_the_gpu()) std::ranges::move(spins.waits, std::back_inserter(waits_));
    }
    return std::move(waits_);
  }

 private:
  enum class Poll : std::uint8_t { none, query, read };

  Poll poll_of(SpanIndex index) {
    const trace::Span& span = rank_.events.spans[index];
    const auto [known, is_new] = polls_.try_emplace(span.site, Poll::none);
    if (is_new && is_query(rank_.name(span))) known->second = Poll::query;
    if (is_new && pytorch::inspects_element(rank_.name(span))) known->second = Poll::read;
    return known->second;
  }
  bool is_poll(SpanIndex span) { return poll_of(span) != Poll::none; }

  std::vector<SpanIndex> polls_in(const Interval& time, Poll poll) {
    std::vector<SpanIndex> polls;
    for (const SpanIndex span : rank_.spans_in(time)) {
      if (rank_.is_in_loop(rank_.events.spans[span]) && poll_of(span) == poll)
        polls.push_back(span);
    }
    return polls;
  }

  bool is_known_work(SpanIndex inside) const {
    if (inside == no_span) return false;
    const trace::Site& site = rank_.site(rank_.events.spans[inside]);
    return site.kind == Kind::runtime || site.kind == Kind::overhead ||
           (site.role != trace::Role::none && site.role != trace::Role::collective &&
            site.role != trace::Role::backward_pass);
  }

  // What they waited for ended between the last two.
  bool add_queries(const Interval& time) {
    const std::vector<SpanIndex> queries = polls_in(time, Poll::query);
    if (queries.size() < fewest_polls) return false;
    const auto& spans = rank_.events.spans;
    const Interval asking{spans[queries.front()].start_ns, spans[queries.back()].end_ns()};
    const Stream::Work* latest = nullptr;
    for (const Stream& stream : rank_.streams.all) {
      const Stream::Work* last = stream.last_finished(asking.start_ns, asking.end_ns);
      if (last && (!latest || last->drained_ns > latest->drained_ns)) latest = last;
    }
    if (!latest || asking.duration_ns() < shortest_ns ||
        latest->drained_ns < spans[queries.end()[-2]].start_ns - most_lag_ns - clock_slack_ns)
      return false;
    waits_.push_back(
        {.time = asking, .span = queries.back(), .blocked = true, .gpu_work = {latest->event}});
    return true;
  }

  void add_spin(GpuIndex work, Interval time) {
    const trace::GpuEvent& event = rank_.events.gpu[work];
    if (event.end_ns() < time.start_ns + shortest_ns) return;
    Spins& spins = spins_[event.site];
    ++spins.launches;
    if (const auto reads = polls_in(time, Poll::read); reads.size() >= 10 * fewest_polls) {
      time.end_ns = rank_.events.spans[reads.back()].end_ns();
      spins.has_polls = true;
    }
    const std::int64_t lag_ns = time.end_ns - event.end_ns();
    if (time.end_ns < event.start_ns || lag_ns < -most_lead_ns || lag_ns > most_lag_ns) return;
    spins.early += lag_ns < 0;
    spins.waits.push_back(
        {.time = time, .span = rank_.launches[work].call, .blocked = true, .gpu_work = {work}});
  }

  const LinkedRank& rank_;
  std::map<trace::SiteId, Poll> polls_;
  std::map<trace::SiteId, Spins> spins_;
  std::vector<Wait> waits_;
};

}  // namespace

std::vector<Wait> find_polling(const LinkedRank& rank) {
  PollingFinder finder{rank};
  const std::vector<GpuIndex>& work = rank.work_by_issue;
  for (std::size_t at = 0; at < work.size(); ++at) {
    const Launch& launch = rank.launches[work[at]];
    if (launch.call == no_span) continue;
    const std::int64_t next_ns = at + 1 < work.size() ? rank.launches[work[at + 1]].issued_ns
                                                      : rank.events.spans.back().end_ns();
    if (next_ns - launch.issued_ns < shortest_ns) continue;
    const trace::Span& call = rank.events.spans[launch.call];
    if (!rank.is_in_loop(call)) continue;
    // A spin may end with a span around the launch, and host code may follow that.
    std::int64_t from_ns = call.end_ns();
    for (SpanIndex outer = launch.op; outer != no_span; outer = rank.nesting.parent[outer]) {
      const std::int64_t end_ns = std::min(rank.events.spans[outer].end_ns(), next_ns);
      if (end_ns - from_ns < shortest_ns) continue;
      finder.search(work[at], {std::exchange(from_ns, end_ns), end_ns});
    }
    finder.search(work[at], {from_ns, next_ns});
  }
  return std::move(finder).finish();
}

}  // namespace stepscope::analyzer
