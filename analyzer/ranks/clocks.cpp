// Ranks leave a collective together, so what differs between their ends is their clocks. Each rank
// is set by those that were set before it, so groups that overlap pass the time on.
#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "analyzer/ranks/meetings.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

// Where the trace names no groups, most matches may be with another group's calls. So a clock that
// this share of them bears out is right.
constexpr double telling_share = 0.1;
// No working clock drifts faster.
constexpr double most_drift = 5e-4;
constexpr std::size_t fewest_for_drift = 12;

// How much later a rank seems to leave a collective than the others do.
struct Lead {
  Interval own;
  Interval reference;

  std::int64_t ns() const { return own.end_ns - reference.end_ns; }
};

bool is_borne_out(std::span<const Lead> leads, auto&& agrees) {
  return static_cast<double>(std::ranges::count_if(leads, agrees)) >=
         telling_share * static_cast<double>(leads.size());
}

Spread spread_of(std::span<const Lead> leads) {
  std::vector<std::int64_t> leads_ns;
  leads_ns.reserve(leads.size());
  for (const Lead& lead : leads) leads_ns.push_back(lead.ns());
  return Spread{std::move(leads_ns)};
}

// The median, unless it is lost in how much the ends differ anyway.
std::int64_t skew_from(std::span<const Lead> leads) {
  const Spread spread = spread_of(leads);
  const auto needs_none = [&](const Lead& lead) {
    return std::abs(lead.ns()) < std::abs(spread.median) / 100;
  };
  const bool is_clear = std::abs(spread.median) / 2 > spread.deviation;
  return is_clear && !is_borne_out(leads, needs_none) ? spread.median : 0;
}

// How much the skew grows in a nanosecond, from the first and the last third of the leads.
double drift_from(std::span<const Lead> leads) {
  if (leads.size() < fewest_for_drift) return 0;
  const auto early = leads.first(leads.size() / 3);
  const auto late = leads.last(leads.size() / 3);
  const Spread before = spread_of(early);
  const Spread after = spread_of(late);
  const std::int64_t growth_ns = after.median - before.median;
  const std::int64_t apart_ns =
      late[late.size() / 2].own.end_ns - early[early.size() / 2].own.end_ns;
  if (apart_ns <= 0 || std::abs(growth_ns) <= 2 * (before.deviation + after.deviation)) return 0;
  const double drift = static_cast<double>(growth_ns) / static_cast<double>(apart_ns);
  return std::abs(drift) <= most_drift ? drift : 0;
}

class Alignment {
 public:
  Alignment(Job& job, std::span<const Meeting> matches)
      : job_{job}, matches_{matches}, parts_(job.calls.size()), references_(matches.size()) {
    for (std::size_t match = 0; match < matches.size(); ++match) {
      for (const Member member : matches[match]) parts_[member.rank].push_back({member, match});
    }
    for (std::vector<Part>& parts : parts_)
      std::ranges::sort(parts, {}, [](const Part& part) { return part.member.call; });
  }

  void run() {
    for (std::uint32_t first = 0; first < parts_.size(); ++first) {
      if (job_.skews_ns[first] || parts_[first].empty()) continue;
      set(first, {});
      // The ends of a broadcast or a send agree less well, so those are the last resort.
      while (!by_symmetric_.empty() || !by_others_.empty()) {
        const bool only_symmetric = !by_symmetric_.empty();
        std::deque<std::uint32_t>& queue = only_symmetric ? by_symmetric_ : by_others_;
        const std::uint32_t rank = queue.front();
        queue.pop_front();
        if (!job_.skews_ns[rank]) set(rank, estimate(rank, only_symmetric));
      }
    }
  }

 private:
  struct Part {
    Member member;
    std::size_t match;
  };
  struct Clock {
    std::int64_t error_ns(std::int64_t time_ns) const { return skew_ns + drift_ns(time_ns); }
    std::int64_t drift_ns(std::int64_t time_ns) const {
      return std::llround(drift * static_cast<double>(time_ns - at_ns));
    }

    std::int64_t skew_ns = 0;
    double drift = 0;
    std::int64_t at_ns = 0;  // When the skew is just that.
  };

  bool is_symmetric(Member member) const {
    return job_.kind_of(member).pattern == CallKind::Pattern::symmetric;
  }

  Clock estimate(std::uint32_t rank, bool only_symmetric) const {
    std::vector<Lead> leads;
    for (const auto& [member, match] : parts_[rank]) {
      if (references_[match] && (is_symmetric(member) || !only_symmetric))
        leads.push_back({job_.time_of(member), *references_[match]});
    }
    // Containers on two machines may have the same name, so the host's clock must also fit.
    if (const auto host = by_host_.find(job_.calls[rank].host);
        host != by_host_.end() && job_.calls[rank].has_clock_of_host) {
      const auto overlaps = [&](const Lead& lead) {
        const std::int64_t by_ns = host->second.error_ns(lead.own.start_ns);
        return lead.reference.overlap_ns({lead.own.start_ns - by_ns, lead.own.end_ns - by_ns}) > 0;
      };
      if (is_borne_out(leads, overlaps)) return host->second;
    }
    Clock clock{.drift = only_symmetric ? drift_from(leads) : 0, .at_ns = leads.front().own.end_ns};
    for (Lead& lead : leads) lead.own.end_ns -= clock.drift_ns(lead.own.end_ns);
    clock.skew_ns = skew_from(leads);
    return clock;
  }

  void set(std::uint32_t rank, const Clock& clock) {
    const RankCalls& calls = job_.calls[rank];
    if (calls.has_clock_of_host && !calls.host.empty()) by_host_.try_emplace(calls.host, clock);
    RankSchedule& schedule = job_.schedules[rank];
    for (Attendance& each : schedule.collectives) {
      const std::int64_t by_ns = clock.drift_ns(each.time.end_ns + schedule.clock_offset_ns);
      each.time = {each.time.start_ns - by_ns, each.time.end_ns - by_ns};
    }
    schedule.clock_offset_ns -= clock.skew_ns;
    job_.skews_ns[rank] = clock.skew_ns;

    for (const auto& [member, match] : parts_[rank]) {
      if (references_[match]) continue;
      references_[match] = job_.time_of(member);
      std::deque<std::uint32_t>& queue = is_symmetric(member) ? by_symmetric_ : by_others_;
      for (const Member other : matches_[match]) {
        if (!job_.skews_ns[other.rank]) queue.push_back(other.rank);
      }
    }
  }

  Job& job_;
  std::span<const Meeting> matches_;
  std::vector<std::vector<Part>> parts_;             // By rank, in order.
  std::vector<std::optional<Interval>> references_;  // By match, on the job's clock.
  std::map<std::string_view, Clock> by_host_;
  // The ranks that share a collective with one that is set.
  std::deque<std::uint32_t> by_symmetric_;
  std::deque<std::uint32_t> by_others_;
};

}  // namespace

void align_clocks(Job& job, std::span<const Meeting> matches) {
  job.skews_ns.resize(job.calls.size());
  Alignment{job, matches}.run();
}

}  // namespace stepscope::analyzer
