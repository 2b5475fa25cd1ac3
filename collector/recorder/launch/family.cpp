#include "collector/recorder/launch/family.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/command_line.h"
#include "base/proc_file.h"

namespace stepscope::recorder {
namespace {

using trace::Kin;

// These import PyTorch, and may wait long for other machines before they start any rank.
bool names_a_launcher(std::string_view command) {
  using namespace command_line_parts;
  std::string_view code = take_word(command);
  if (is_python(code)) code = take_word(command);
  if (code == "-m") code = take_word(command);
  return is_torchrun(code) || is_one_of(file_name(code), {"accelerate", "accelerate-launch",
                                                          "accelerate.commands.launch", "deepspeed",
                                                          "deepspeed.launcher.launch"});
}

}  // namespace

Family::Family(trace::Catalog& catalog, const spool::Identity& command)
    : catalog_{&catalog},
      command_pid_{static_cast<pid_t>(command.pid)},
      command_{command.rank, std::max(command.world_size, trace::absent)},
      name_{std::to_string(command.pid) + '-' + std::to_string(command.created.unix_ns)} {}

void Family::add(trace::SourceId source, const spool::Identity& identity,
                 std::vector<pid_t> ancestors) {
  const auto pid = static_cast<pid_t>(identity.pid);
  // A process that has ended by now, or that was orphaned, no longer shows where it came from.
  if (pid != command_pid_ && std::ranges::count(ancestors, command_pid_) == 0)
    ancestors.push_back(command_pid_);
  trace::Source& described = catalog_->sources[source];
  trace::note_recording(described, name_);
  by_pid_[pid] = &(members_[source] = {
                       .source = source,
                       .pid = pid,
                       .ancestor_pids = std::move(ancestors),
                       .own = {described.rank, described.world_size},
                       .given_rank = described.rank,
                       .is_known_launcher = names_a_launcher(without_arguments(described.name))});
  running_.insert(source);
  has_news_ = true;
}

void Family::retire(trace::SourceId source) {
  Member& member = members_.at(source);
  has_news_ |= update(member);
  running_.erase(source);
  const auto known = by_pid_.find(member.pid);
  if (known != by_pid_.end() && known->second == &member && member.pid != command_pid_)
    by_pid_.erase(known);
}

// Returns whether anything is new.
bool Family::update(Member& member) {
  const trace::Source& source = catalog_->sources[member.source];
  const auto state = [&] {
    return std::tuple{member.own, member.has_joined, member.has_steps, member.ancestors.size()};
  };
  const auto before = state();
  if (source.rank != member.given_rank) member.own.rank = member.given_rank = source.rank;
  member.own.world_size = source.world_size;
  member.has_steps = !source.step_sources.empty();
  // It says its rank before it says that it joins, and that may be the one that it was given.
  if (!member.has_joined && trace::has_joined(source)) {
    member.has_joined = true;
    if (trace::has_rank(source)) member.own.rank = source.rank;
  }
  for (std::size_t distance = 0; distance < member.ancestor_pids.size(); ++distance) {
    const auto found = by_pid_.find(member.ancestor_pids[distance]);
    if (found != by_pid_.end() && found->second != &member)
      member.ancestors.try_emplace(distance, found->second);
  }
  return state() != before;
}

// Whether it is one of the ranks of a distributed job, and has not merely inherited their
// variables.
bool Family::is_in_a_world(const Member& member) const {
  if (member.has_joined) return true;
  if (member.own.world_size == trace::absent) return false;
  if (member.has_steps) return true;
  if (member.ancestors.empty()) return member.own != command_;
  const Member& parent = *member.ancestors.begin()->second;
  return member.own != parent.own && !parent.has_steps && !parent.has_joined;
}

void Family::find_launchers() {
  for (Member& member : members_ | std::views::values)
    member.launches = member.is_known_launcher && !member.has_joined && !member.has_steps;
  for (Member& member : members_ | std::views::values) {
    if (!is_in_a_world(member)) continue;
    const auto consider = [&](Member& ancestor) {
      // One that tries a few steps before it starts the job is still no part of it.
      const bool is_outdone = member.has_steps && member.own.world_size > 1 &&
                              member.own.world_size != ancestor.own.world_size;
      ancestor.launches |= !ancestor.has_joined && (!ancestor.has_steps || is_outdone);
    };
    for (Member* ancestor : member.ancestors | std::views::values) consider(*ancestor);
    // A shell gets its source last, if at all.
    if (member.pid != command_pid_ && by_pid_.contains(command_pid_))
      consider(*by_pid_.at(command_pid_));
  }
}

// Its ancestors have theirs.
void Family::give_rank(Member& member, const std::set<std::int64_t>& world_sizes) {
  const Member* parent = member.ancestors.empty() ? nullptr : member.ancestors.begin()->second;
  const bool has_ranked_parent = parent != nullptr && parent->given_rank != trace::absent;
  // As an inference server that a rank starts, with a process group of its own.
  const bool is_of_another_world = has_ranked_parent && parent->own.world_size > 1 &&
                                   parent->own.world_size != member.own.world_size;
  const bool is_rank = member.has_steps || (is_in_a_world(member) && !is_of_another_world);
  Kin kin = Kin::none;
  member.given_rank = member.own.rank;
  if (member.launches) {
    kin = Kin::launcher;
    member.given_rank = trace::absent;
  } else if (!is_rank && has_ranked_parent) {
    kin = Kin::assistant;
    member.given_rank = parent->given_rank;
  } else if (!is_rank && !world_sizes.empty() && !world_sizes.contains(member.own.world_size)) {
    member.given_rank = trace::absent;
  }
  trace::Source& source = catalog_->sources[member.source];
  source.rank = member.given_rank;
  trace::note_kin(source, kin);
}

void Family::settle() {
  for (const trace::SourceId source : running_) has_news_ |= update(members_.at(source));
  if (!std::exchange(has_news_, false)) return;
  find_launchers();
  std::set<std::int64_t> world_sizes;
  std::vector<Member*> eldest_first;
  for (Member& member : members_ | std::views::values) {
    if (is_in_a_world(member) && !member.launches) world_sizes.insert(member.own.world_size);
    eldest_first.push_back(&member);
  }
  std::ranges::stable_sort(eldest_first, {}, [](Member* each) { return each->ancestors.size(); });
  for (Member* member : eldest_first) give_rank(*member, world_sizes);
}

}  // namespace stepscope::recorder
