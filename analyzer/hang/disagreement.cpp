#include "analyzer/hang/disagreement.h"

#include <algorithm>
#include <ranges>

#include "base/parse_number.h"
#include "base/text.h"
#include "dialects/collectives.h"

namespace stepscope::analyzer {
namespace {

using Progress = LoggedCollective::Progress;

// "f32" and 8 for "f32[2, 4]", since ranks may shape the same elements differently.
std::pair<std::string_view, double> amount_of(std::string_view inputs) {
  double elements = 0;
  for (std::string_view rest = inputs; contains(rest, "[");) {
    rest = after(rest, "[").value_or("");
    double product = 1;
    for (std::string_view sizes = before(rest, "]"); !sizes.empty();
         sizes = after(sizes, ",").value_or("")) {
      product *= parse_number<std::uint32_t>(trimmed(before(sizes, ","))).value_or(1);
      product = std::min(product, 1e30);
    }
    elements += product;
  }
  return {before(inputs, "["), elements};
}

// All ranks' calls at one number of one group.
struct Meeting {
  struct Part {
    std::size_t rank;
    const LoggedCollective* call;
  };

  std::vector<Side> sides(std::size_t group, Gathers gathers) const {
    const bool has_sizes =
        std::ranges::none_of(parts, [](const Part& part) { return part.call->inputs.empty(); });
    std::map<std::pair<std::string_view, std::pair<std::string_view, double>>, Side> by_call;
    for (const auto& [rank, call] : parts) {
      if (call->name.empty()) continue;
      const CollectiveTraits traits = classify_collective(call->name);
      const bool has_one_size =
          traits.has_one_size || (traits.moves_shards && gathers == Gathers::must_agree);
      const std::string_view inputs = has_sizes && has_one_size ? call->inputs : std::string_view{};
      by_call.try_emplace({call->name, amount_of(inputs)}, Side{{call, group}})
          .first->second.ranks.push_back(rank);
    }
    std::vector<Side> all;
    for (Side& side : by_call | std::views::values) all.push_back(std::move(side));
    return all;
  }

  std::vector<Part> parts;
  bool has_ended = true;
};

bool was_called_before(const Waits& waits, const Side& side) {
  const LoggedCollective& call = *side.call.call;
  const std::vector<LoggedCollective>& log = waits.ranks[side.ranks.front()].log.calls;
  return std::any_of(log.data(), &call, [&](const LoggedCollective& earlier) {
    return earlier.name == call.name && earlier.group == call.group &&
           earlier.inputs == call.inputs;
  });
}

// The fewest ranks first, and of equally many those whose call is new.
std::vector<Side> by_suspicion(const Waits& waits, std::vector<Side> sides) {
  std::ranges::stable_sort(sides, {}, [&](const Side& side) {
    return std::tuple{side.ranks.size(), was_called_before(waits, side), side.ranks.front()};
  });
  return sides;
}

// Edges lead from a rank to the group or the peer that it waits for first, and from a group to the
// members that are not at its first open call. Groups are numbered after the ranks.
std::vector<std::vector<std::size_t>> wait_graph(const Waits& waits) {
  const std::size_t ranks = waits.ranks.size();
  std::vector<std::vector<std::size_t>> edges(ranks + waits.groups.size());
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const OpenCall* first = waits.of[rank].first();
    if (first == nullptr || first->is_presumed) continue;
    if (!first->is_pair()) {
      edges[rank].push_back(ranks + first->group);
      continue;
    }
    const auto peer = waits.place_of(first->call->peer);
    const OpenCall* peers = peer ? waits.of[*peer].first() : nullptr;
    // Sends and receives that were issued together run together.
    if (peers != nullptr && !(first->is_answered && peers->is_pair())) edges[rank].push_back(*peer);
  }
  for (std::size_t group = 0; group < waits.groups.size(); ++group) {
    if (!waits.groups[group].first_open) continue;
    for (const std::size_t member : waits.groups[group].members) {
      const OpenCall* first = waits.of[member].first();
      if (first != nullptr && (first->is_pair() || first->group != group))
        edges[ranks + group].push_back(member);
    }
  }
  return edges;
}

// Takes away the nodes that no edge leads to, until there are none.
void peel(const std::vector<std::vector<std::size_t>>& edges, std::vector<bool>& is_left) {
  std::vector<std::size_t> incoming(edges.size());
  for (const std::size_t target : edges | std::views::join) ++incoming[target];
  std::vector<std::size_t> free;
  for (std::size_t node = 0; node < edges.size(); ++node) {
    if (incoming[node] == 0) free.push_back(node);
  }
  while (!free.empty()) {
    const std::size_t node = free.back();
    free.pop_back();
    is_left[node] = false;
    for (const std::size_t target : edges[node]) {
      if (--incoming[target] == 0) free.push_back(target);
    }
  }
}

}  // namespace

std::vector<Side> find_mismatch(const Waits& waits, Gathers gathers) {
  std::map<std::size_t, std::map<std::int64_t, Meeting>> by_group;
  for (std::size_t rank = 0; rank < waits.ranks.size(); ++rank) {
    const std::vector<LoggedCollective>& calls = waits.ranks[rank].log.calls;
    for (std::size_t at = 0; at < calls.size() && !waits.of[rank].is_missing; ++at) {
      const LoggedCollective& call = calls[at];
      if (call.direction != LoggedCollective::Direction::all || call.sequence == trace::absent)
        continue;
      Meeting& meeting = by_group[waits.of[rank].groups[at]][call.sequence];
      meeting.parts.push_back({rank, &call});
      meeting.has_ended &= call.progress == Progress::done;
    }
  }
  // Calls that do not match may still end, so the ranks may have parted before they got stuck.
  for (const auto& [group, meetings] : by_group) {
    std::vector<Side> earliest;
    for (const Meeting& meeting : meetings | std::views::values) {
      std::vector<Side> sides =
          meeting.sides(group, meeting.has_ended ? Gathers::may_differ : gathers);
      if (sides.size() < 2) continue;
      if (earliest.empty()) earliest = std::move(sides);
      if (!meeting.has_ended) return by_suspicion(waits, std::move(earliest));
    }
  }
  return {};
}

std::vector<Side> find_cycle(const Waits& waits) {
  const std::vector<std::vector<std::size_t>> edges = wait_graph(waits);
  std::vector<std::vector<std::size_t>> reversed(edges.size());
  for (std::size_t node = 0; node < edges.size(); ++node) {
    for (const std::size_t target : edges[node]) reversed[target].push_back(node);
  }
  std::vector<bool> is_left(edges.size(), true);
  peel(edges, is_left);
  peel(reversed, is_left);
  std::vector<std::size_t> ranks;
  for (std::size_t rank = 0; rank < waits.ranks.size(); ++rank) {
    if (is_left[rank]) ranks.push_back(rank);
  }
  return by_suspicion(waits, sides_of(waits, ranks));
}

std::vector<Side> sides_of(const Waits& waits, std::span<const std::size_t> ranks) {
  std::map<std::tuple<std::size_t, std::int64_t, std::size_t>, Side> by_call;
  for (const std::size_t rank : ranks) {
    const OpenCall* first = waits.of[rank].first();
    if (first == nullptr) continue;
    by_call
        .try_emplace({first->is_pair() ? rank + 1 : 0, first->call->sequence, first->group},
                     Side{*first})
        .first->second.ranks.push_back(rank);
  }
  std::vector<Side> sides;
  for (Side& side : by_call | std::views::values) sides.push_back(std::move(side));
  std::ranges::stable_sort(sides, std::ranges::greater{},
                           [](const Side& side) { return side.ranks.size(); });
  return sides;
}

}  // namespace stepscope::analyzer
