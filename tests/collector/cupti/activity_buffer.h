// Buffers of CUPTI's own structs, as it would fill them, for its real record walker to read.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "collector/cupti/api.h"

namespace stepscope::testing {

// The walker steps by the size of its newest struct.
#if CUPTI_API_VERSION >= 130100
using KernelActivity = CUpti_ActivityKernel11;
#else
using KernelActivity = CUpti_ActivityKernel10;
#endif

// Where and when an activity happened.
struct Occasion {
  std::uint32_t correlation = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint32_t stream = 7;
  std::uint32_t device = 0;  // Its context is one more.
};

template <class Activity>
Activity activity(CUpti_ActivityKind kind, const Occasion& occasion) {
  Activity made{};
  made.kind = kind;
  made.correlationId = occasion.correlation;
  if constexpr (requires { made.start; }) {
    made.start = occasion.start;
    made.end = occasion.end;
  }
  if constexpr (requires { made.deviceId; }) made.deviceId = occasion.device;
  if constexpr (requires { made.streamId; }) {
    made.contextId = occasion.device + 1;
    made.streamId = occasion.stream;
  }
  return made;
}

inline KernelActivity kernel(const char* name, const Occasion& occasion) {
  auto made = activity<KernelActivity>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, occasion);
  made.name = name;
  return made;
}

inline CUpti_ActivityAPI call(CUpti_CallbackId id, std::uint32_t tid, const Occasion& occasion) {
  auto made = activity<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_RUNTIME, occasion);
  made.cbid = id;
  made.threadId = tid;
  return made;
}

class ActivityBuffer {
 public:
  explicit ActivityBuffer(const auto&... activities) { (add(activities), ...); }

  template <class Activity>
  void add(const Activity& activity) {
    static_assert(sizeof activity % 8 == 0);
    bytes_.resize(bytes_.size() + sizeof activity);
    std::memcpy(&bytes_[bytes_.size() - sizeof activity], &activity, sizeof activity);
  }

  std::span<std::uint8_t> bytes() { return bytes_; }

 private:
  std::vector<std::uint8_t> bytes_;
};

}  // namespace stepscope::testing
