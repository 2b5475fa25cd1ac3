#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "tests/rig/machine/failure.h"

namespace stepscope::rig {

// The objects behind one type of handle. No handle is used twice, so a stale one is always refused.
template <class Handle, class Object>
class Handles {
 public:
  using Objects = std::map<Handle, std::shared_ptr<Object>>;

  static Handle add(Object object) {
    static std::uintptr_t last = 0x1000;
    const auto handle = reinterpret_cast<Handle>(last += 16);  // NOLINT(performance-no-int-to-ptr)
    all().emplace(handle, std::make_shared<Object>(std::move(object)));
    return handle;
  }

  static std::shared_ptr<Object> at(Handle handle) {
    const auto found = all().find(handle);
    require(found != all().end(), cudaErrorInvalidResourceHandle,
            "the handle was never made, or has been destroyed");
    return found->second;
  }

  static void remove(Handle handle) {
    at(handle);
    all().erase(handle);
  }

  // Never destroyed: CUDA is called during exit.
  static Objects& all() {
    static auto& objects = *new Objects;
    return objects;
  }
};

}  // namespace stepscope::rig
