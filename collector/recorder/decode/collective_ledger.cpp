#include "collector/recorder/decode/collective_ledger.h"

#include <stepscope/collectives.h>

#include <algorithm>
#include <vector>

namespace stepscope::recorder {
namespace {

using Direction = trace::LoggedCollective::Direction;
using Progress = trace::LoggedCollective::Progress;

// A GPU's host runs on beyond the collective in which the ranks part ways.
constexpr std::size_t most_calls = 64;
// Of those that are known to be done, a few show how the rank got here.
constexpr std::ptrdiff_t most_done_calls = 4;
constexpr std::size_t most_channels = 1024;

static_assert(static_cast<int>(Direction::receive) == STEPSCOPE_DIRECTION_RECEIVE &&
              static_cast<int>(Progress::done) == STEPSCOPE_PROGRESS_DONE);

std::string stack_at(const trace::Catalog& catalog, const trace::Site& site) {
  if (site.line == 0) return {};
  return std::string{catalog[site.file]} + '(' + std::to_string(site.line) + "): ";
}

}  // namespace

bool CollectiveLedger::add(const spool::CollectiveRecord& record, Bytes tail,
                           std::int64_t time_ns) {
  const auto details = CollectiveDetails::read(tail);
  if (!details || record.progress > STEPSCOPE_PROGRESS_DONE) return false;
  if (record.sequence < 1) return true;
  const std::int32_t peer = details->direction == STEPSCOPE_DIRECTION_ALL ? -1 : details->peer_rank;
  const std::tuple key{details->group, details->direction, std::max(peer, -1)};
  auto known = channels_.find(key);
  if (known == channels_.end()) {
    if (channels_.size() == most_channels) drop_old_channels();
    known = channels_.emplace(key, Channel{}).first;
  }
  Channel& channel = known->second;
  Call& call = channel.try_emplace(record.sequence, Call{*details, time_ns}).first->second;
  call.issued_ns = std::min(call.issued_ns, time_ns);
  call.progress = std::max(call.progress, static_cast<Progress>(record.progress));
  if (channel.size() > most_calls) channel.erase(channel.begin());
  return true;
}

// Half of them at once, so that a rank with thousands of peers does not search at every call.
void CollectiveLedger::drop_old_channels() {
  const auto age_of = [](const auto& entry) {
    const Call& latest = entry.second.rbegin()->second;
    return std::pair{latest.detail.direction == STEPSCOPE_DIRECTION_ALL, latest.issued_ns};
  };
  std::vector<std::pair<bool, std::int64_t>> ages;
  ages.reserve(channels_.size());
  for (const auto& entry : channels_) ages.push_back(age_of(entry));
  const auto middle = ages.begin() + std::ssize(ages) / 2;
  std::ranges::nth_element(ages, middle);
  std::erase_if(channels_, [&](const auto& entry) { return age_of(entry) <= *middle; });
}

trace::CollectiveLog CollectiveLedger::log(const trace::Catalog& catalog,
                                           const SiteMap& sites) const {
  trace::CollectiveLog log;
  for (const auto& [key, channel] : channels_) {
    const auto& [group, direction, peer] = key;
    const auto unfinished = std::ranges::find_if(
        channel, [](const auto& entry) { return entry.second.progress != Progress::done; });
    if (direction == STEPSCOPE_DIRECTION_ALL) {
      const std::int64_t issued = channel.rbegin()->first;
      trace::GroupProgress& progress = log.groups.emplace_back(group, issued, issued);
      if (unfinished != channel.end()) {
        const bool is_told = unfinished->second.progress != Progress::unknown;
        progress.done = is_told ? unfinished->first - 1 : trace::absent;
      }
    }
    // A receive from any rank has no number that a sender shares.
    const bool is_numbered = direction == STEPSCOPE_DIRECTION_ALL || peer >= 0;
    for (auto at = std::ranges::prev(unfinished, most_done_calls, channel.begin());
         at != channel.end(); ++at) {
      const auto& [sequence, call] = *at;
      const trace::Site site = catalog[sites.id(call.detail.site)];
      log.calls.push_back({.name = std::string{catalog[site.name]},
                           .group = group,
                           .direction = static_cast<Direction>(direction),
                           .peer = peer,
                           .sequence = is_numbered ? sequence : trace::absent,
                           .inputs = CollectiveDetails{call.detail}.inputs(),
                           .issued_ns = call.issued_ns,
                           .progress = call.progress,
                           .stack = stack_at(catalog, site)});
    }
  }
  std::ranges::stable_sort(log.calls, {}, &trace::LoggedCollective::issued_ns);
  return log;
}

}  // namespace stepscope::recorder
