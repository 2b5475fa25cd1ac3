#include "analyzer/hang/blame.h"

#include <algorithm>
#include <iterator>

namespace stepscope::analyzer {
namespace {

using Doing = Hang::Doing;
using Kind = Hang::Kind;
using Places = std::vector<std::size_t>;
using Progress = LoggedCollective::Progress;
using State = StandingRank::State;

Places ranks_where(const Waits& waits, auto test) {
  Places places;
  for (std::size_t place = 0; place < waits.ranks.size(); ++place) {
    if (!waits.of[place].is_missing && test(waits.ranks[place], waits.of[place]))
      places.push_back(place);
  }
  return places;
}

Places waiting_ranks(const Waits& waits) {
  return ranks_where(waits, [](const auto&, const RankWaits& own) { return !own.open.empty(); });
}

bool will_come(const StandingRank& rank) { return rank.is_paused || rank.state == State::moving; }

// A recorder knows that nothing has moved. A flight record has only its open calls to show it.
bool shows_a_hang(const Waits& waits) {
  if (std::ranges::any_of(waits.ranks, &StandingRank::is_watched)) return true;
  return std::ranges::any_of(sides_of(waits, waiting_ranks(waits)), [&](const Side& side) {
    if (!waits.has_outdated_records) return !side.call.is_early;
    // The job moved while the records were written, so one rank's wait may be a moment's.
    return side.ranks.size() > 1 && side.call.call->progress != Progress::unknown;
  });
}

// All but the largest side, or all if there is no such.
Blame blame_minority(Kind kind, std::vector<Side> sides) {
  const bool has_majority =
      sides.size() > 1 && sides.back().ranks.size() > sides.end()[-2].ranks.size();
  Blame blame{kind};
  for (const Side& side : std::span{sides}.first(sides.size() - (has_majority ? 1 : 0)))
    blame.suspects.insert(blame.suspects.end(), side.ranks.begin(), side.ranks.end());
  blame.sides = std::move(sides);
  return blame;
}

// A circle may be just one send or receive whose peer has gone on to a collective. If that call has
// been answered before, the peer has skipped its half. Otherwise the call is one too many.
Blame blame_cycle(const Waits& waits, std::vector<Side> sides) {
  const auto is_pair = [](const Side& side) { return side.call.is_pair(); };
  if (std::ranges::count_if(sides, is_pair) != 1)
    return blame_minority(Kind::cycle, std::move(sides));
  const Side& pair = *std::ranges::find_if(sides, is_pair);
  const LoggedCollective& call = *pair.call.call;
  const bool is_usual = std::any_of(waits.ranks[pair.ranks.front()].log.calls.data(), &call,
                                    [&](const LoggedCollective& earlier) {
                                      return earlier.direction == call.direction &&
                                             earlier.peer == call.peer &&
                                             earlier.stack == call.stack;
                                    });
  const std::size_t suspect =
      is_usual ? waits.place_of(call.peer).value_or(pair.ranks.front()) : pair.ranks.front();
  std::ranges::stable_partition(
      sides, [&](const Side& side) { return std::ranges::count(side.ranks, suspect) > 0; });
  Blame blame{Kind::cycle, {suspect}};
  blame.sides = std::move(sides);
  return blame;
}

Places likeliest_of(const Waits& waits, Places places) {
  const auto is_excused = [&](std::size_t place) { return waits.ranks[place].may_wait_unseen(); };
  if (!std::ranges::all_of(places, is_excused)) std::erase_if(places, is_excused);
  return places;
}

// How sure it is that a rank is held up by something else than its open calls.
int doubt_of_wait(const StandingRank& rank, const RankWaits& own) {
  if (rank.is_in_collective) return 0;
  const Doing doing = rank.stack.doing;
  if (rank.is_paused || rank.stack.is_of_loader_worker || doing == Doing::holding_gil ||
      doing == Doing::using_storage || doing == Doing::waiting_for_batch) {
    return 3;
  }
  const bool only_listens = std::ranges::all_of(own.open, &OpenCall::is_early);
  return (doing == Doing::sleeping ? 1 : 0) + (only_listens ? 1 : 0);
}

// Of the ranks that are waited for, those whose own waits are the most doubtful, if any stand out.
Places doubtful_waiters(const Waits& waits) {
  std::map<int, Places> by_doubt;
  for (const std::size_t place : waiting_ranks(waits)) {
    const int doubt = doubt_of_wait(waits.ranks[place], waits.of[place]);
    if (waits.of[place].is_awaited) by_doubt[doubt].push_back(place);
  }
  const bool stands_out = by_doubt.size() > 1 || by_doubt.contains(3);
  return stands_out ? by_doubt.rbegin()->second : Places{};
}

// The missing members of collectives at which all others have arrived. One that is also missing
// where a suspect is waited for may well be waiting there.
std::vector<std::int64_t> surely_awaited(const Waits& waits, const Places& suspects) {
  std::set<std::int64_t> awaited;
  std::set<std::int64_t> excused;
  for (std::size_t id = 0; id < waits.groups.size(); ++id) {
    const WaitGroup& group = waits.groups[id];
    if (!group.first_open) continue;
    const auto has_arrived = [&](std::size_t member) {
      const OpenCall* first = waits.of[member].first();
      return first != nullptr && !first->is_pair() && first->group == id;
    };
    const auto is_suspect = [&](std::size_t member) {
      return std::ranges::binary_search(suspects, member);
    };
    if (std::ranges::any_of(group.members, is_suspect)) {
      excused.insert(group.missing.begin(), group.missing.end());
    } else if (group.missing.size() <= group.members.size() &&
               std::ranges::all_of(group.members, has_arrived)) {
      awaited.insert(group.missing.begin(), group.missing.end());
    }
  }
  std::vector<std::int64_t> numbers;
  std::ranges::set_difference(awaited, excused, std::back_inserter(numbers));
  return numbers;
}

std::optional<Blame> blame_absent(const Waits& waits, Places awaited) {
  const auto is_coming = [&](std::size_t place) { return will_come(waits.ranks[place]); };
  const bool is_any_coming = std::erase_if(awaited, is_coming) > 0;
  if (is_any_coming)
    std::erase_if(awaited, [&](std::size_t place) { return waits.ranks[place].may_wait_unseen(); });
  if (awaited.empty()) return std::nullopt;
  Blame blame{Kind::absent, likeliest_of(waits, std::move(awaited))};
  blame.missing_suspects = surely_awaited(waits, blame.suspects);
  return blame;
}

// Those that have not ended what others have, or not started what others have.
Places unfinished_ranks(const Waits& waits) {
  Places lagging =
      ranks_where(waits, [](const auto&, const RankWaits& own) { return own.lagging.has_value(); });
  if (!lagging.empty()) return lagging;
  for (const Side& side : sides_of(waits, waiting_ranks(waits))) {
    Places queued = side.ranks;
    std::erase_if(queued, [&](std::size_t place) {
      return waits.of[place].first()->call->progress != Progress::queued;
    });
    if (queued.size() < side.ranks.size())
      lagging.insert(lagging.end(), queued.begin(), queued.end());
  }
  return lagging;
}

// Every rank that is waited for is itself in an open call.
std::optional<Blame> blame_among_waiters(const Waits& waits) {
  if (Places doubtful = doubtful_waiters(waits); !doubtful.empty())
    return blame_absent(waits, std::move(doubtful));
  if (std::vector<Side> cycle = find_cycle(waits); !cycle.empty())
    return blame_cycle(waits, std::move(cycle));
  if (std::vector<std::int64_t> missing = missing_from_waits(waits); !missing.empty()) {
    std::vector<std::int64_t> sure = surely_awaited(waits, {});
    if (sure.empty() && missing.size() == 1) sure = std::move(missing);
    return Blame{Kind::unrecorded, {}, std::move(sure)};
  }
  if (Places unfinished = unfinished_ranks(waits); !unfinished.empty())
    return Blame{Kind::unfinished, std::move(unfinished)};
  if (std::vector<Side> sides = find_mismatch(waits, Gathers::must_agree); !sides.empty())
    return blame_minority(Kind::mismatch, std::move(sides));
  if (std::ranges::any_of(waits.ranks, will_come)) return std::nullopt;
  return Blame{Kind::stalled};
}

// No log shows an open call, so only the stacks can tell who waits.
std::optional<Blame> blame_by_stacks(const Waits& waits) {
  if (std::ranges::any_of(waits.ranks, will_come)) return std::nullopt;
  const Places stuck = ranks_where(waits, [](const StandingRank& rank, const auto&) {
    return rank.is_watched && (!rank.is_in_collective || rank.world_size <= 1);
  });
  const Places exited = ranks_where(
      waits, [](const StandingRank& rank, const auto&) { return rank.state == State::exited; });
  const bool has_waiters = std::ranges::any_of(waits.ranks, [](const StandingRank& rank) {
    return rank.is_in_collective && rank.world_size > 1;
  });
  if (!has_waiters) {
    // What one rank does after the others have finished keeps nobody waiting.
    const auto has_finished = [&](std::size_t place) {
      return waits.ranks[place].stack.exit_status.value_or(0) == 0;
    };
    if (std::ranges::any_of(exited, has_finished)) return std::nullopt;
    return Blame{Kind::alone, likeliest_of(waits, stuck)};
  }
  if (!stuck.empty()) return Blame{Kind::absent, likeliest_of(waits, stuck)};
  if (!exited.empty()) return Blame{Kind::absent, exited};
  const bool is_whole = std::ranges::none_of(waits.of, &RankWaits::is_missing) &&
                        waits.ranks.front().world_size <= std::ssize(waits.ranks);
  return Blame{is_whole ? Kind::stalled : Kind::unrecorded};
}

std::optional<Blame> blame_for_waits(const Waits& waits) {
  if (waiting_ranks(waits).empty()) return blame_by_stacks(waits);
  Places idle = ranks_where(
      waits, [](const auto&, const RankWaits& own) { return own.is_awaited && own.open.empty(); });
  return idle.empty() ? blame_among_waiters(waits) : blame_absent(waits, std::move(idle));
}

bool can_never_end(const Waits& waits, const Blame& blame) {
  return blame.kind == Kind::cycle || std::ranges::any_of(blame.suspects, [&](std::size_t place) {
           return waits.ranks[place].state == State::exited && waits.of[place].is_awaited;
         });
}

}  // namespace

std::vector<std::int64_t> missing_from_waits(const Waits& waits) {
  std::set<std::int64_t> missing;
  for (const WaitGroup& group : waits.groups) {
    if (group.first_open) missing.insert(group.missing.begin(), group.missing.end());
  }
  for (const RankWaits& rank : waits.of) {
    for (const OpenCall& open : rank.open) {
      if (!open.is_pair() || open.call->peer < 0) continue;
      const auto peer = waits.place_of(open.call->peer);
      if (!peer || waits.of[*peer].is_missing) missing.insert(open.call->peer);
    }
  }
  return {missing.begin(), missing.end()};
}

std::optional<Blame> find_blame(const Waits& waits) {
  if (std::vector<Side> sides = find_mismatch(waits, Gathers::may_differ); !sides.empty())
    return blame_minority(Kind::mismatch, std::move(sides));
  if (!shows_a_hang(waits)) return std::nullopt;
  std::optional<Blame> blame = blame_for_waits(waits);
  const bool needs_proof = std::ranges::any_of(waits.ranks, &StandingRank::needs_proof);
  return blame && needs_proof && !can_never_end(waits, *blame) ? std::nullopt : blame;
}

}  // namespace stepscope::analyzer
