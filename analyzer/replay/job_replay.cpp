#include "analyzer/replay/job_replay.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace stepscope::analyzer {
namespace {

using Bound = Skeleton::Bound;

struct Place {
  std::size_t rank = 0;
  std::uint32_t collective = Bound::origin;
};

// A time on the job's clock, and the collective that decided it.
struct Timed {
  std::int64_t time_ns = std::numeric_limits<std::int64_t>::min() / 2;
  Place cause;
};

class JobReplay {
 public:
  JobReplay(std::span<const RankSchedule> schedules, std::span<const Skeleton* const> skeletons,
            const std::set<std::size_t>& punctual)
      : schedules_{schedules}, skeletons_{skeletons}, punctual_{punctual} {
    for (std::size_t rank = 0; rank < schedules.size(); ++rank) {
      const auto& collectives = schedules[rank].collectives;
      exchanges_.emplace_back(collectives.size());
      for (std::uint32_t at = 0; at < collectives.size(); ++at) {
        order_.push_back({rank, at});
        const std::optional<std::size_t> meeting = collectives[at].meeting;
        if (!meeting) continue;
        meetings_.resize(std::max(meetings_.size(), *meeting + 1));
        meetings_[*meeting].members.push_back({rank, at});
      }
    }
    // In this order, nearly all that an end needs is known already.
    std::ranges::sort(order_, {}, [this](Place place) { return measured(place).end_ns; });
  }

  Replayed run() {
    for (const Place place : order_) settle(place);
    Replayed replayed{.path_ns = std::vector<std::int64_t>(schedules_.size())};
    for (std::size_t rank = 0; rank < schedules_.size(); ++rank) {
      std::int64_t total_ns = 0;
      for (const auto& [begin, end] : skeletons_[rank]->periods) {
        total_ns += time_of(rank, end).time_ns - time_of(rank, begin).time_ns;
      }
      replayed.total_ns.push_back(total_ns);
    }
    if (!schedules_.empty()) {
      const auto slowest = std::ranges::max_element(replayed.total_ns);
      trace_path(slowest - replayed.total_ns.begin(), replayed.path_ns);
    }
    return replayed;
  }

 private:
  struct Exchange {
    std::optional<Timed> end;  // Its cause is the last to arrive.
    bool is_being_timed = false;
  };
  struct Meeting {
    std::vector<Place> members;
    bool is_being_timed = false;
    std::optional<Timed> last_arrival;
    std::int64_t measured_last_arrival_ns = std::numeric_limits<std::int64_t>::min();
    // There is one transfer, so a fix that only some ranks' findings ask for shortens it for all.
    double keeps = std::numeric_limits<double>::max();
  };

  Interval measured(Place place) const { return schedules_[place.rank].time_of(place.collective); }

  Timed time_of(std::size_t rank, const Skeleton::Moment& moment) {
    Timed latest{.cause = {rank}};
    for (const auto& [collective, after_ns] : moment) {
      const Place place{rank, collective};
      const std::int64_t from_ns =
          collective == Bound::origin ? schedules_[rank].clock_offset_ns : end_of(place).time_ns;
      if (from_ns + after_ns > latest.time_ns) latest = {from_ns + after_ns, place};
    }
    return latest;
  }

  Timed arrival_at(Place place) {
    return time_of(place.rank, skeletons_[place.rank]->collectives[place.collective].arrival);
  }

  double keeps_of(Place place) const {
    return skeletons_[place.rank]->collectives[place.collective].keeps;
  }

  const Meeting& gather(std::size_t index) {
    Meeting& meeting = meetings_[index];
    if (meeting.last_arrival) return meeting;
    meeting.last_arrival.emplace();
    for (const Place member : meeting.members) {
      meeting.measured_last_arrival_ns =
          std::max(meeting.measured_last_arrival_ns, measured(member).start_ns);
      meeting.keeps = std::min(meeting.keeps, keeps_of(member));
    }
    for (const Place member : meeting.members) {
      if (punctual_.contains(member.rank)) continue;
      const std::int64_t time_ns = arrival_at(member).time_ns;
      if (time_ns > meeting.last_arrival->time_ns) meeting.last_arrival = {time_ns, member};
    }
    return meeting;
  }

  Exchange& exchange_at(Place place) { return exchanges_[place.rank][place.collective]; }

  // It is unknown only in a loop, which only collectives that were matched wrongly make.
  Timed end_of(Place place) { return exchange_at(place).end.value_or(Timed{}); }

  // Times an end after all that it needs. Where clocks disagree that chain may be as long as the
  // trace, so it is kept in a list and not on the stack.
  void settle(Place first) {
    for (pending_.push_back(first); !pending_.empty();) {
      const Place place = pending_.back();
      Exchange& exchange = exchange_at(place);
      if (!std::exchange(exchange.is_being_timed, true)) {
        queue_needs_of(place);
        continue;
      }
      if (!exchange.end) exchange.end = time_end_of(place);
      pending_.pop_back();
    }
  }

  void queue_needs_of(Place place) {
    const auto queue_arrival_at = [this](Place member) {
      for (const Bound& bound : skeletons_[member.rank]->collectives[member.collective].arrival) {
        const Place earlier{member.rank, bound.collective};
        if (bound.collective != Bound::origin && !exchange_at(earlier).is_being_timed)
          pending_.push_back(earlier);
      }
    };
    queue_arrival_at(place);
    const auto index = schedules_[place.rank].collectives[place.collective].meeting;
    if (!index || std::exchange(meetings_[*index].is_being_timed, true)) return;
    for (const Place member : meetings_[*index].members) queue_arrival_at(member);
  }

  Timed time_end_of(Place place) {
    const Skeleton& skeleton = *skeletons_[place.rank];
    Interval transfer = measured(place);
    double keeps = keeps_of(place);
    Timed start{arrival_at(place).time_ns, place};
    const auto index = schedules_[place.rank].collectives[place.collective].meeting;
    if (index && !skeleton.has_free_collectives) {
      const Meeting& meeting = gather(*index);
      keeps = meeting.keeps;
      transfer.start_ns = meeting.measured_last_arrival_ns;
      if (meeting.last_arrival->time_ns > start.time_ns) start = *meeting.last_arrival;
    }
    return {start.time_ns + std::llround(keeps * static_cast<double>(transfer.duration_ns())),
            start.cause};
  }

  void trace_path(std::size_t rank, std::vector<std::int64_t>& path_ns) {
    const auto& periods = skeletons_[rank]->periods;
    if (periods.empty()) return;
    std::vector<Interval> times;
    times.reserve(periods.size());
    for (const auto& [begin, end] : periods)
      times.push_back({time_of(rank, begin).time_ns, time_of(rank, end).time_ns});
    const std::int64_t begin_ns = times.front().start_ns;
    const Coverage counted{std::move(times)};
    Timed at = time_of(rank, periods.back().end);
    for (std::size_t hops = 0; hops <= order_.size() && at.time_ns > begin_ns; ++hops) {
      Timed before{begin_ns};
      if (at.cause.collective != Bound::origin) before = arrival_at(end_of(at.cause).cause);
      path_ns[at.cause.rank] += counted.overlap_ns(Interval{before.time_ns, at.time_ns});
      at = before;
    }
  }

  std::span<const RankSchedule> schedules_;
  std::span<const Skeleton* const> skeletons_;
  const std::set<std::size_t>& punctual_;
  std::vector<std::vector<Exchange>> exchanges_;
  std::vector<Meeting> meetings_;
  std::vector<Place> order_;
  std::vector<Place> pending_;
};

}  // namespace

Replayed replay_job(std::span<const RankSchedule> schedules,
                    std::span<const Skeleton* const> skeletons,
                    const std::set<std::size_t>& punctual) {
  return JobReplay{schedules, skeletons, punctual}.run();
}

}  // namespace stepscope::analyzer
