#include "groups.h"

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "python_frames.h"
#include "shared.h"

namespace stepscope::bridge {
namespace {

using GroupTable = std::unordered_map<const void*, std::shared_ptr<Group>>;

// A Python function that names the groups which it has not named yet.
std::atomic<const void*> name_groups{nullptr};

}  // namespace

std::shared_ptr<Group> Group::find(const void* address) {
  {
    const Shared<GroupTable> groups;
    if (const auto known = groups->find(address); known != groups->end()) return known->second;
  }
  if (const void* const ask = name_groups) python_ask(ask, {}, {});
  // One that is still unknown gets an empty entry, so that Python is asked only once.
  return (*Shared<GroupTable>{})[address];
}

Group::Group(std::string name, std::vector<std::int32_t> members, std::int32_t own_index,
             bool tells_progress)
    : name_{std::move(name)},
      members_{std::move(members)},
      ascending_members_{members_},
      tells_progress_{tells_progress} {
  std::sort(ascending_members_.begin(), ascending_members_.end());
  own_place_ = place_of(members_[own_index]);
}

std::int32_t Group::place_of(std::int32_t rank) const {
  const auto first = ascending_members_.begin();
  return static_cast<std::int32_t>(std::lower_bound(first, ascending_members_.end(), rank) - first);
}

void Group::number(stepscope_collective& call, std::int64_t peer) {
  call.group = name_.c_str();
  call.group_size = static_cast<std::int32_t>(members_.size());
  call.place = own_place_;
  const bool has_peer = peer >= 0 && peer < call.group_size;
  call.peer_rank = has_peer ? members_[peer] : -1;
  call.peer_place = has_peer ? place_of(call.peer_rank) : -1;
  const Shared<GroupTable> lock;
  call.sequence = ++counts_[{call.direction, call.peer_rank}];
}

extern "C" {

// Null once Python may no longer be run.
STEPSCOPE_API void stepscope_bridge_ask_for_groups(const void* function) { name_groups = function; }

STEPSCOPE_API void stepscope_bridge_name_group(const void* address, const char* name,
                                               const std::int32_t* members, std::size_t count,
                                               std::int32_t own_index, bool tells_progress) {
  auto group = std::make_shared<Group>(name, std::vector<std::int32_t>(members, members + count),
                                       own_index, tells_progress);
  (*Shared<GroupTable>{})[address] = std::move(group);
}

// The address has passed to another group, or soon may.
STEPSCOPE_API void stepscope_bridge_forget_group(const void* address) {
  Shared<GroupTable>{}->erase(address);
}
}

}  // namespace stepscope::bridge
