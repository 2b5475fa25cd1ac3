// The process groups that Python has named, and the numbers of their collectives.
#pragma once

#include <stepscope/collectives.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace stepscope::bridge {

class Group {
 public:
  // By the address of PyTorch's. Null for one that is not recorded. May run Python, the first time.
  static std::shared_ptr<Group> find(const void* address);

  // `members` are in the group's own order, which need not be that of their ranks.
  Group(std::string name, std::vector<std::int32_t> members, std::int32_t own_index,
        bool tells_progress);

  // Says that the call is this group's next. `peer` is PyTorch's number for it within the group,
  // or negative. The call points into the group from then on.
  void number(stepscope_collective& call, std::int64_t peer);

  // Whether its back end for the CPU has ranges that last until a collective is done.
  bool tells_progress() const { return tells_progress_; }

 private:
  std::int32_t place_of(std::int32_t rank) const;

  std::string name_;
  std::vector<std::int32_t> members_;
  std::vector<std::int32_t> ascending_members_;
  std::int32_t own_place_;
  bool tells_progress_;
  // By direction and peer. The lock of the table of groups guards them.
  std::map<std::pair<stepscope_direction, std::int32_t>, std::int64_t> counts_;
};

}  // namespace stepscope::bridge
