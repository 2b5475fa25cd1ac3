#include "analyzer/hang/solver.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "analyzer/hang/blame.h"
#include "trace/model/kinship.h"

namespace stepscope::analyzer {
namespace {

using Doing = Hang::Doing;
using Kind = Hang::Kind;
using Places = std::vector<std::size_t>;
using State = StandingRank::State;

std::vector<bool> groups_with(const RankSet& suspects, const Waits& waits) {
  std::vector<bool> has_suspect;
  for (const WaitGroup& group : waits.groups) {
    const auto is_suspect = [&](std::int64_t rank) { return suspects.contains(rank); };
    has_suspect.push_back(std::ranges::any_of(group.missing, is_suspect) ||
                          std::ranges::any_of(group.members, [&](std::size_t member) {
                            return is_suspect(waits.ranks[member].rank);
                          }));
  }
  return has_suspect;
}

// The open call that is nearest to the suspects, with all that wait in it.
std::optional<Side> nearest_wait(const Waits& waits, const RankSet& suspects) {
  const std::vector<bool> has_suspect = groups_with(suspects, waits);
  struct Candidate {
    auto weight() const { return std::tuple{is_for_suspect, firsts, side.ranks.size()}; }

    Side side;
    bool is_for_suspect = false;
    std::size_t firsts = 0;  // So many ranks wait for nothing before it.
  };
  std::map<std::pair<std::size_t, std::size_t>, Candidate> candidates;
  for (std::size_t rank = 0; rank < waits.ranks.size(); ++rank) {
    if (suspects.contains(waits.ranks[rank].rank)) continue;
    const OpenCall* first = waits.of[rank].first();
    for (const OpenCall& open : waits.of[rank].open) {
      const bool is_for_suspect =
          open.is_pair() ? suspects.contains(open.call->peer) : has_suspect[open.group];
      if (open.is_pair() ? !is_for_suspect && &open != first
                         : open.call->sequence != waits.groups[open.group].first_open) {
        continue;
      }
      Candidate& candidate =
          candidates
              .try_emplace({open.is_pair() ? rank + 1 : 0, open.group}, Side{open}, is_for_suspect)
              .first->second;
      if (candidate.side.ranks.empty() || !open.is_pair()) candidate.side.ranks.push_back(rank);
      candidate.firsts += static_cast<std::size_t>(&open == first);
    }
  }
  if (candidates.empty()) return std::nullopt;
  return std::ranges::max(candidates | std::views::values, {}, &Candidate::weight).side;
}

// `call` is what a mismatch or a cycle says that the rank is in.
Hang::Stack stack_of(const StandingRank& rank, const OpenCall* call, bool is_suspect) {
  Hang::Stack stack = rank.stack;
  if (stack.frames.empty() && !rank.log.calls.empty() && rank.state == State::standing) {
    const Hang::Stack called =
        stack_from((call != nullptr ? *call->call : rank.log.calls.back()).stack);
    stack.frames = called.frames;
    stack.location = called.location;
    stack.function = called.function;
    stack.is_of_last_call = call == nullptr && !called.frames.empty();
  }
  stack.is_suspect = is_suspect;
  if (call != nullptr) stack.collective = call->call->name;
  if (call != nullptr || (rank.may_wait_unseen() && !is_suspect)) stack.doing = Doing::waiting;
  return stack;
}

void add_stacks(const Waits& waits, const Blame& blame, Hang& hang) {
  std::map<std::size_t, const OpenCall*> disputed;
  for (const Side& side : blame.sides) {
    for (const std::size_t rank : side.ranks) disputed[rank] = &side.call;
  }
  const auto order = [](const Hang::Stack& one, const Hang::Stack& other) {
    const auto key = [](const Hang::Stack& each) {
      return std::tie(each.is_suspect, each.doing, each.collective, each.is_of_loader_worker,
                      each.exit_status, each.frames);
    };
    return key(one) < key(other);
  };
  std::map<Hang::Stack, Places, decltype(order)> equal;
  Places waiting;
  for (std::size_t place = 0; place < waits.ranks.size(); ++place) {
    const StandingRank& rank = waits.ranks[place];
    if (waits.of[place].is_missing || rank.state == State::moving) continue;
    const bool is_suspect = hang.suspects.contains(rank.rank);
    const OpenCall* call =
        is_suspect && blame.kind == Kind::absent ? nullptr : waits.of[place].first();
    if (call == nullptr && disputed.contains(place)) call = disputed[place];
    Hang::Stack stack = stack_of(rank, call, is_suspect);
    if (stack.doing == Doing::waiting && !is_suspect) waiting.push_back(place);
    equal[std::move(stack)].push_back(place);
  }
  hang.waiting = waits.numbers_of(waiting);
  for (const auto& [stack, places] : equal)
    hang.stacks.emplace_back(stack).ranks = waits.numbers_of(places);
  std::ranges::sort(hang.stacks, {}, [](const Hang::Stack& stack) {
    return std::tuple{!stack.is_suspect, stack.is_suspect ? 0 : -stack.ranks.size(),
                      stack.ranks.at(0)};
  });
}

// One rank's times are taken, since the clocks of different machines may be minutes apart.
void add_times(const Waits& waits, Hang& hang) {
  const auto weight = [&](const StandingRank& rank) {
    return std::tuple{rank.is_watched, rank.state == State::standing,
                      hang.suspects.contains(rank.rank)};
  };
  const StandingRank& rank = *std::ranges::max_element(waits.ranks, {}, weight);
  hang.since_ns =
      rank.is_watched || !hang.collective ? rank.since_ns : hang.collective->call.issued_ns;
  if (!rank.is_watched) return;
  hang.duration_ns = std::max<std::int64_t>(rank.seen_ns - rank.since_ns, 0);
  hang.last_step = rank.last_step;
}

}  // namespace

std::optional<Hang> find_hang(std::span<const StandingRank> ranks) {
  if (std::ranges::count(ranks, State::standing, &StandingRank::state) == 0) return std::nullopt;
  const Waits waits{ranks};
  const std::optional<Blame> blame = find_blame(waits);
  if (!blame) return std::nullopt;

  std::vector<std::int64_t> suspects = blame->missing_suspects;
  for (const std::size_t place : blame->suspects) suspects.push_back(ranks[place].rank);
  Hang hang{.kind = blame->kind,
            .suspects = RankSet{std::move(suspects)},
            .unrecorded = RankSet{missing_from_waits(waits)}};
  for (const Side& side : blame->sides) hang.sides.push_back(waits.describe(side.call, side.ranks));
  if (!hang.sides.empty()) {
    hang.collective = hang.sides.back();
  } else if (const std::optional<Side> nearest = nearest_wait(waits, hang.suspects)) {
    hang.collective = waits.describe(nearest->call, nearest->ranks);
  }
  add_stacks(waits, *blame, hang);
  add_times(waits, hang);
  return hang;
}

std::optional<Hang> find_hang(const trace::Catalog& catalog) {
  std::map<std::int64_t, std::vector<trace::SourceId>> by_rank;
  for (std::size_t at = 0; at < catalog.sources.size(); ++at) {
    const auto id = static_cast<trace::SourceId>(at);
    if (has_rank(catalog.sources[id])) by_rank[catalog.sources[id].rank].push_back(id);
  }
  std::vector<StandingRank> ranks;
  ranks.reserve(by_rank.size());
  for (const auto& [rank, sources] : by_rank)
    ranks.push_back(read_standing(catalog, rank, sources));
  return find_hang(ranks);
}

std::optional<Hang> find_hang(std::vector<trace::Source> sources) {
  trace::Catalog catalog;
  for (trace::Source& source : sources) catalog.sources.add(std::move(source));
  return find_hang(catalog);
}

}  // namespace stepscope::analyzer
