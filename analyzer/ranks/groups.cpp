// Gives each call its group, and each group its ranks.
#include <algorithm>
#include <map>
#include <tuple>

#include "analyzer/ranks/meetings.h"

namespace stepscope::analyzer {
namespace {

class GroupFinder {
 public:
  explicit GroupFinder(Job& job) : job_{job} {
    for (const RankCalls& rank : job.calls) {
      job.contexts.emplace_back(rank.calls.size());
      named_.emplace_back(rank.kinds.size());
    }
  }

  void run() {
    for (const Meeting& meeting : job_.meetings) {
      if (is_named(job_.kind_of(meeting.front()))) continue;
      std::vector<std::uint32_t> ranks;
      for (const Member member : meeting) ranks.push_back(member.rank);
      const std::uint32_t group = find(job_.kind_of(meeting.front()), job_.numbers_of(ranks));
      for (const Member member : meeting) job_.contexts[member.rank][member.call].group = group;
    }
    for (std::uint32_t rank = 0; rank < job_.calls.size(); ++rank) {
      for (Member member{rank}; member.call < job_.calls[rank].calls.size(); ++member.call)
        add(member);
    }
    const bool lacks_any = job_.world_size() > std::ssize(job_.numbers);
    for (Group& group : job_.groups) complete(group, lacks_any);
  }

 private:
  static bool is_pair(const CallKind& kind) { return kind.pattern == CallKind::Pattern::pair; }
  static bool is_named(const CallKind& kind) {
    return !is_pair(kind) && (!kind.group.name.empty() || !kind.group.ranks.empty());
  }

  std::uint32_t find(const CallKind& kind, const trace::RankSet& ranks) {
    const auto [known, is_new] =
        indices_.try_emplace({is_pair(kind), kind.group.name, ranks}, job_.groups.size());
    if (is_new) {
      job_.groups.push_back({.named = {kind.group.name, kind.group.description, ranks},
                             .size = is_pair(kind) ? 2 : kind.group_size,
                             .is_pair = is_pair(kind)});
    }
    return known->second;
  }

  void add(Member member) {
    const CallKind& kind = job_.kind_of(member);
    std::uint32_t& group = job_.contexts[member.rank][member.call].group;
    if (is_named(kind) || job_.meeting_of(member) == nullptr) {
      std::optional<std::uint32_t>& known = named_[member.rank][job_.call_of(member).kind];
      // Whom else a call without a name or a match was with cannot be told.
      if (!known)
        known = find(
            kind, is_named(kind) ? kind.group.ranks : trace::RankSet{{job_.numbers[member.rank]}});
      group = *known;
    }
    std::vector<std::uint32_t>& ranks = job_.groups[group].ranks;
    if (ranks.empty() || ranks.back() != member.rank) ranks.push_back(member.rank);
  }

  void complete(Group& group, bool lacks_any) const {
    if (group.named.ranks.empty()) group.named.ranks = job_.numbers_of(group.ranks);
    group.has_missing_ranks =
        lacks_any && (group.size == 0 || group.size > std::ssize(group.ranks));
    if (group.size == 0 && !lacks_any && group.ranks.size() > 1)
      group.size = std::ssize(group.ranks);
  }

  Job& job_;
  std::map<std::tuple<bool, std::string_view, trace::RankSet>, std::uint32_t> indices_;
  std::vector<std::vector<std::optional<std::uint32_t>>> named_;  // By rank and kind.
};

}  // namespace

void find_groups(Job& job) { GroupFinder{job}.run(); }

}  // namespace stepscope::analyzer
