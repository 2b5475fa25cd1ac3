#include "importers/chrome/groups.h"

#include <algorithm>
#include <vector>

#include "base/utf8.h"

namespace stepscope::importers::chrome {
namespace {

constexpr std::size_t most_groups = 4096;
constexpr std::size_t longest_text = 256;

std::string short_text(json::Value value) { return to_utf8(value.text().substr(0, longest_text)); }

// A list that has not the group's size was cut short, or lacks the stride of the ranks it skips.
void take_members(trace::ProcessGroup& group, trace::RankSet ranks, json::Value size) {
  if (ranks.size() == size.integer().value_or(ranks.size())) group.ranks = std::move(ranks);
}

}  // namespace

trace::ProcessGroup* Groups::find(json::Value name) {
  const std::string text = short_text(name);
  if (text.empty() || (groups_.size() == most_groups && !groups_.contains(text))) return nullptr;
  return &groups_.try_emplace(text, trace::ProcessGroup{.name = text}).first->second;
}

void Groups::read_header(json::Value job) {
  const std::int64_t world_size = job["world_size"].integer().value_or(0);
  for (const json::Value entry : job["pg_config"].elements()) {
    trace::ProcessGroup* const group = find(entry["pg_name"]);
    if (group == nullptr) continue;
    group->description = short_text(entry["pg_desc"]);
    std::vector<std::int64_t> listed;
    for (const json::Value rank : entry["ranks"].elements())
      listed.push_back(rank.integer().value_or(-1));
    // Some versions list no ranks for a group of all.
    const auto all = trace::RankSet::parse("0-" + std::to_string(world_size - 1));
    const bool is_of_all = listed.empty() && all && entry["pg_size"].integer() == world_size;
    take_members(*group, is_of_all ? *all : trace::RankSet{std::move(listed)}, entry["pg_size"]);
  }
}

void Groups::read_arguments(std::span<const json::Member> arguments) {
  const auto value_of = [&](std::string_view key) {
    const auto found = std::ranges::find(arguments, key, &json::Member::key);
    return found == arguments.end() ? json::Value{} : found->value;
  };
  const json::Value members = value_of("Process Group Ranks");
  trace::ProcessGroup* const group =
      members.raw().empty() ? nullptr : find(value_of("Process Group Name"));
  if (group == nullptr || !group->ranks.empty()) return;
  if (group->description.empty())
    group->description = short_text(value_of("Process Group Description"));
  if (auto ranks = trace::RankSet::parse(members.text()))
    take_members(*group, std::move(*ranks), value_of("Group size"));
}

void Groups::apply(trace::Source& source) const {
  for (const auto& [name, group] : groups_) note_group(source, group);
}

}  // namespace stepscope::importers::chrome
