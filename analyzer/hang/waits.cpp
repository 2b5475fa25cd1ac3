#include "analyzer/hang/waits.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "dialects/collectives.h"
#include "dialects/pytorch/standing_stack.h"

namespace stepscope::analyzer {
namespace {

using Direction = LoggedCollective::Direction;
using Doing = Hang::Doing;
using Progress = LoggedCollective::Progress;
using State = StandingRank::State;

// A file may claim a group of millions. So many more members than there are records are looked at.
constexpr std::int64_t most_missing = 1 << 14;

bool is_known_to_be_open(const LoggedCollective& call) {
  return call.progress == Progress::queued || call.progress == Progress::started;
}

}  // namespace

const OpenCall* RankWaits::first() const {
  if (open.empty()) return nullptr;
  const auto firm = std::ranges::find(open, false, &OpenCall::is_early);
  return firm == open.end() ? &open.front() : &*firm;
}

Waits::Waits(std::span<const StandingRank> standing) : ranks{standing}, of(standing.size()) {
  list_groups();
  // Every process has ended by the time that its flight record is read.
  const bool is_watched = std::ranges::any_of(ranks, &StandingRank::is_watched);
  for (std::size_t place = 0; place < ranks.size(); ++place) {
    const State state = ranks[place].state;
    of[place].is_missing = state == State::unrecorded || (state == State::exited && !is_watched);
    of[place].is_gone = state == State::exited || ranks[place].stack.doing == Doing::stopped;
    count_calls(place);
  }
  for (WaitGroup& group : groups) find_finished(group);
  for (WaitGroup& group : groups) {
    find_members(group);
    find_range_issued(group);
  }
  for (const bool presumes : {false, true}) {
    presumes_last_calls_ = presumes;
    for (std::size_t place = 0; place < ranks.size(); ++place) {
      if (!of[place].is_missing && !of[place].is_gone) find_open_calls(place);
    }
    if (std::ranges::any_of(of, &RankWaits::first)) break;
  }
  mark_awaited();
}

std::optional<std::size_t> Waits::place_of(std::int64_t rank) const {
  const auto found = std::ranges::lower_bound(ranks, rank, {}, &StandingRank::rank);
  if (found == ranks.end() || found->rank != rank) return std::nullopt;
  return found - ranks.begin();
}

void Waits::list_groups() {
  for (const StandingRank& rank : ranks) {
    for (const trace::ProcessGroup& group : rank.groups) {
      if (by_name_[group.name].try_emplace(group.ranks, groups.size()).second)
        groups.push_back({.facts = group});
    }
  }
}

std::size_t Waits::group_of(const StandingRank& rank, const std::string& name) {
  std::map<RankSet, std::size_t>& namesakes = by_name_[name];
  const auto own = std::ranges::lower_bound(rank.groups, name, {}, &trace::ProcessGroup::name);
  if (own != rank.groups.end() && own->name == name && !own->ranks.empty())
    return namesakes.at(own->ranks);
  for (const auto& [members, group] : namesakes) {
    if (members.contains(rank.rank)) return group;
  }
  const auto [unknown, is_new] = namesakes.try_emplace({}, groups.size());
  if (is_new) groups.push_back({.facts = {.name = name}});
  return unknown->second;
}

void Waits::count_calls(std::size_t place) {
  const StandingRank& rank = ranks[place];
  for (const trace::GroupProgress& progress : rank.log.groups)
    groups[group_of(rank, progress.group)].counts[place] = {progress.issued, progress.done};
  for (const LoggedCollective& call : rank.log.calls) {
    const std::size_t id = of[place].groups.emplace_back(group_of(rank, call.group));
    WaitGroup& group = groups[id];
    WaitGroup::Count& count = group.counts[place];
    count.is_logged = true;
    if (call.direction != Direction::all) {
      const bool sends = call.direction == Direction::send;
      Posted& posted =
          posted_[{id, sends ? rank.rank : call.peer, sends ? call.peer : rank.rank, sends}];
      posted.count = std::max(posted.count, call.sequence);
      posted.has_unended |= call.progress != Progress::done;
      group.has_pairs = true;
      continue;
    }
    count.issued = std::max(count.issued, call.sequence);
    if (call.progress == Progress::done) count.done = std::max(count.done, call.sequence);
    group.has_unended |= call.progress != Progress::done;
    if (classify_collective(call.name).has_root) group.rooted.insert(call.sequence);
  }
}

void Waits::find_finished(WaitGroup& group) {
  if (!group.has_unended) return;
  // A flight record's counter of such a group may be that of its sends and receives.
  std::erase_if(group.counts, [&](const auto& entry) {
    return group.has_pairs && ranks[entry.first].has_flight_log && !entry.second.is_logged;
  });
  for (const WaitGroup::Count& count : group.counts | std::views::values)
    group.finished = std::max(group.finished, count.done);
  while (group.rooted.contains(group.finished)) --group.finished;
  for (const auto& [place, count] : group.counts) {
    if (count.issued >= group.finished) continue;
    if (ranks[place].is_watched) {
      group.finished = count.issued;
    } else {
      of[place].is_missing = has_outdated_records = true;
    }
  }
}

void Waits::find_members(WaitGroup& group) {
  if (!group.has_unended) return;
  const RankSet& all = group.facts.ranks;
  const auto add = [&](std::int64_t number) {
    const auto place = place_of(number);
    if (place && !of[*place].is_missing) {
      group.members.push_back(*place);
    } else {
      group.missing.push_back(number);
    }
  };
  if (all.empty() && group.facts.name == pytorch::default_group) {
    // Gloo's flight records do not list the members.
    const std::int64_t last = std::min(ranks.back().rank, std::ssize(ranks) + most_missing);
    for (std::int64_t number = 0; number <= last; ++number) add(number);
  } else if (all.empty()) {
    for (const std::size_t place : group.counts | std::views::keys) add(ranks[place].rank);
  } else if (all.size() <= std::ssize(ranks) + most_missing) {
    for (const std::int64_t number : all.all()) add(number);
  } else {
    for (const StandingRank& rank : ranks) {
      if (all.contains(rank.rank)) add(rank.rank);
    }
  }
}

void Waits::find_range_issued(WaitGroup& group) const {
  group.least_issued = std::numeric_limits<std::int64_t>::max();
  for (const std::size_t place : group.members) {
    const auto count = group.counts.find(place);
    // A recorder counts every group that is used, but a flight record forgets.
    const bool never_used_it = ranks[place].is_watched && !ranks[place].has_flight_log;
    if (count == group.counts.end() && !never_used_it) continue;
    const std::int64_t issued = count == group.counts.end() ? 0 : count->second.issued;
    group.least_issued = std::min(group.least_issued, issued);
    group.most_issued = std::max(group.most_issued, issued);
  }
}

bool Waits::is_collective_open(std::size_t place, OpenCall& open) {
  const LoggedCollective& call = *open.call;
  const StandingRank& rank = ranks[place];
  const WaitGroup& group = groups[open.group];
  const std::int64_t done = group.counts.at(place).done;
  if (call.sequence == trace::absent || call.sequence <= done) return false;
  const bool is_certain =
      is_known_to_be_open(call) || (done != trace::absent && !rank.has_flight_log);
  if (call.sequence <= group.finished) {
    if (is_certain && !of[place].lagging) of[place].lagging = open;
    return false;
  }
  if (is_certain || call.sequence > group.least_issued) return true;
  open.is_presumed = group.counts.size() < group.members.size() + group.missing.size();
  const bool may_be_open =
      open.is_presumed || (presumes_last_calls_ && &call == &rank.log.calls.back());
  return may_be_open && rank.may_wait_unseen() && call.sequence == group.most_issued;
}

bool Waits::is_pair_open(std::size_t place, OpenCall& open) const {
  const LoggedCollective& call = *open.call;
  const StandingRank& rank = ranks[place];
  const bool sends = call.direction == Direction::send;
  const auto found = posted_.find(
      {open.group, sends ? rank.rank : call.peer, sends ? call.peer : rank.rank, !sends});
  const Posted peers = found == posted_.end() ? Posted{} : found->second;
  const auto peer = place_of(call.peer);
  const bool has_log =
      peer && !of[*peer].is_missing && !of[*peer].is_gone && ranks[*peer].is_watched;
  if (call.sequence == trace::absent || !has_log) {
    open.is_answered = peers.has_unended;
    open.is_presumed = !is_known_to_be_open(call);
    return !open.is_presumed || rank.may_wait_unseen();
  }
  open.is_answered = peers.count >= call.sequence;
  return !open.is_answered ||
         (presumes_last_calls_ && rank.may_wait_unseen() && &call == &rank.log.calls.back());
}

void Waits::find_open_calls(std::size_t place) {
  const std::vector<LoggedCollective>& calls = ranks[place].log.calls;
  std::vector<OpenCall>& open = of[place].open;
  std::size_t passed = 0;  // So many of the open calls came before one that has ended.
  for (std::size_t at = 0; at < calls.size(); ++at) {
    OpenCall call{&calls[at], of[place].groups[at]};
    if (calls[at].progress == Progress::done ||
        !(call.is_pair() ? is_pair_open(place, call) : is_collective_open(place, call))) {
      passed = open.size();
      continue;
    }
    open.push_back(call);
    if (call.is_pair()) continue;
    WaitGroup& group = groups[call.group];
    group.first_open = std::min(group.first_open.value_or(calls[at].sequence), calls[at].sequence);
    group.last_open = std::max(group.last_open, calls[at].sequence);
  }
  for (OpenCall& call : std::span{open}.first(passed))
    call.is_early = call.call->direction == Direction::receive;
}

bool Waits::holds_up(const WaitGroup& group, std::size_t member) const {
  if (!group.first_open) return false;
  const auto count = group.counts.find(member);
  if (count == group.counts.end() || count->second.issued < group.last_open) return true;
  return of[member].open.empty() && count->second.done < group.last_open;
}

void Waits::mark_awaited() {
  for (const WaitGroup& group : groups) {
    for (const std::size_t member : group.members) of[member].is_awaited |= holds_up(group, member);
  }
  for (const RankWaits& rank : of) {
    for (const OpenCall& open : rank.open) {
      const auto peer = open.is_pair() ? place_of(open.call->peer) : std::nullopt;
      // A rank that waits in something else has no need of what it asked for early.
      if (!peer || of[*peer].is_missing || (open.is_early && &open != rank.first())) continue;
      of[*peer].is_awaited |= !open.is_answered || of[*peer].is_gone;
    }
  }
}

RankSet Waits::numbers_of(std::span<const std::size_t> places) const {
  std::vector<std::int64_t> numbers;
  numbers.reserve(places.size());
  for (const std::size_t place : places) numbers.push_back(ranks[place].rank);
  return RankSet{std::move(numbers)};
}

Hang::Collective Waits::describe(const OpenCall& call, std::span<const std::size_t> callers) const {
  const StandingRank& caller = ranks[callers.front()];
  std::string location = stack_from(call.call->stack).location;
  if (location.empty() && caller.is_watched && caller.may_wait_unseen())
    location = caller.stack.location;
  return {*call.call, groups[call.group].facts, std::move(location), numbers_of(callers)};
}

}  // namespace stepscope::analyzer
