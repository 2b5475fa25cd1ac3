// The limits that cgroups put on a process.
//
// A machine may have each controller in version 1 or 2, and a container may see only the lower part
// of the tree. Any cgroup from the process's own up to the top may have the limit that binds.
#pragma once

#include "collector/machine/readings.h"

namespace stepscope::machine {

class Cgroup {
 public:
  struct Quota {
    double cores = 0;
    std::int64_t throttled_ns = 0;  // Of each core that had work, added up.
  };
  struct Memory {
    std::int64_t room_bytes() const { return limit_bytes - used_bytes; }

    std::int64_t limit_bytes = 0;
    std::int64_t used_bytes = 0;  // Without the caches of files, which the kernel can drop.
  };

  // `membership` is the text of the process's /proc/PID/cgroup.
  Cgroup(SystemFiles& files, std::string_view membership);

  // The smallest.
  std::optional<Quota> quota(SystemFiles& files) const;
  // Of the machine and the cgroups, that with the least room.
  std::optional<Memory> memory(SystemFiles& files) const;

 private:
  struct Controller {
    std::vector<std::string> folders;  // The process's own first.
    bool is_version_1 = false;
  };

  static Controller find(std::string_view name, std::string_view membership,
                         std::string_view mounts);

  Controller cpu_;
  Controller memory_;
};

}  // namespace stepscope::machine
