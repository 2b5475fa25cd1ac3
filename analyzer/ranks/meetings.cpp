#include "analyzer/ranks/meetings.h"

#include <algorithm>

namespace stepscope::analyzer {
namespace {

// Clocks drift, so a rank may seem to leave this long before the last has come.
constexpr std::int64_t clock_error_ns = 200'000;

// Whoever had left before the last came did not meet it: a broadcast's root, say, or the ranks of
// another group that the trace does not name.
void add_those_that_met(Job& job, Meeting members) {
  std::ranges::stable_sort(members, {}, [&](Member each) { return job.time_of(each).start_ns; });
  while (members.size() > 1) {
    const std::int64_t last_ns = job.time_of(members.back()).start_ns;
    const auto present = std::ranges::stable_partition(members, [&](Member each) {
      const Interval time = job.time_of(each);
      return last_ns - time.end_ns > std::min(clock_error_ns, time.duration_ns() / 4);
    });
    if (present.size() > 1) {
      for (const auto [rank, call] : present)
        job.schedules[rank].collectives[call].meeting = job.meetings.size();
      job.meetings.emplace_back(present.begin(), present.end());
    }
    members.erase(present.begin(), present.end());
  }
}

}  // namespace

std::int64_t Job::waiting_ns(Member member) const {
  const Meeting* meeting = meeting_of(member);
  if (meeting == nullptr) return 0;
  const Interval time = time_of(member);
  return std::min(time_of(meeting->back()).start_ns, time.end_ns) - time.start_ns;
}

std::optional<std::int64_t> Job::world_size() const {
  std::optional<std::int64_t> size;
  for (const RankCalls& rank : calls) size = std::max(size, rank.world_size);
  return size;
}

void match_ranks(Job& job) {
  std::vector<Meeting> matches = match_calls(job);
  align_clocks(job, matches);
  for (Meeting& match : matches) add_those_that_met(job, std::move(match));
  find_groups(job);
  find_shape(job);
  follow_waits(job);
}

}  // namespace stepscope::analyzer
