#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "analyzer/link/memory/memory_sample.h"

namespace stepscope::analyzer {

// The devices of a rank's processes that have one label, such as "cuda:0".
class DeviceSet {
 public:
  DeviceSet(const LinkedRank& rank, const std::string& label);

  bool contains(trace::DeviceId id) const { return members_[static_cast<std::size_t>(id)]; }

 private:
  std::vector<bool> members_;
};

// Calls `visit` with each level that a device's memory takes, in order of time, starting with what
// was live before the first event. Processes of the rank add up, each for as long as it lives.
void replay_memory(const LinkedRank& rank, const DeviceSet& device,
                   const std::function<void(const MemorySample&)>& visit);

// The same, for a rank that comes in pieces.
class MemoryReplay {
 public:
  // One process's use of the device.
  struct Share {
    std::int64_t ends_ns = 0;
    bool is_categorized = false;  // By its source.
    MemorySample level;
  };

  void go_on(const LinkedRank& piece, const DeviceSet& device,
             const std::function<void(const MemorySample&)>& visit);

 private:
  std::map<trace::DeviceId, Share> shares_;
};

}  // namespace stepscope::analyzer
