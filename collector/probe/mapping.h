// Makes the memory behind a spool. Each function returns an empty span if it cannot.
#pragma once

#include <cstddef>
#include <span>

#include "collector/probe/spool/control.h"
#include "collector/probe/spool/layout.h"

namespace stepscope::probe {

// A file for `stepscope record` to find, in `folder` or in its overflow folder. It is smaller than
// `bytes` where both are short of room, and stays locked while it is mapped, which is how the
// recorder knows that we are alive.
std::span<std::byte> map_shared_spool(const char* folder, std::size_t bytes,
                                      const spool::Identity& identity);

// Memory that only this process sees.
std::span<std::byte> map_private_spool(std::size_t bytes, const spool::Identity& identity);

// That of the recording whose folder this is, read-only. Null if it has none.
const spool::Plan* map_plan(const char* folder);
void unmap_plan(const spool::Plan* plan);

// A thread may be in the middle of an event as its spool is given up, so the addresses of a spool
// stay writable for good. They get blank pages, which frees the spool and drops its file's lock,
// and the next spool is moved there.
class SpoolAddresses {
 public:
  void vacate(std::span<std::byte> mapping);
  // Returns where the mapping is now.
  std::span<std::byte> move_in(std::span<std::byte> mapping) const;

 private:
  std::span<std::byte> largest_;
};

}  // namespace stepscope::probe
