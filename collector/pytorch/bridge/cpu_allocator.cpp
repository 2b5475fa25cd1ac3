// Wraps PyTorch's CPU allocator. Its own reports go to one thread's profiler, and taking that place
// would keep torch.profiler from starting.
#include "cpu_allocator.h"

#include <c10/core/CPUAllocator.h>

#include "blocks.h"

namespace stepscope::bridge {
namespace {

c10::Allocator* wrapped_allocator = nullptr;
c10::DeleterFnPtr wrapped_deleter = nullptr;

// A deleter is told no size, so large blocks have their own.
template <bool MayBeLarge>
void free_counted(void* pointer) {
  if (pointer != nullptr) note_free({STEPSCOPE_DEVICE_CPU, pointer}, MayBeLarge);
  wrapped_deleter(pointer);
}

class CountingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    expect_allocation();
    c10::DataPtr data = allocate_or_report(bytes);
    const auto size = static_cast<std::int64_t>(bytes);
    const c10::DeleterFnPtr deleter =
        size < least_large_bytes ? free_counted<false> : free_counted<true>;
    if (data.compare_exchange_deleter(wrapped_deleter, deleter) && data.get() != nullptr)
      note_allocation({STEPSCOPE_DEVICE_CPU, data.get()}, size);
    return data;
  }

  c10::DeleterFnPtr raw_deleter() const override { return free_counted<true>; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    wrapped_allocator->copy_data(to, from, bytes);
  }

 private:
  static c10::DataPtr allocate_or_report(std::size_t bytes) {
    try {
      return wrapped_allocator->allocate(bytes);
    } catch (const c10::Error&) {
      note_out_of_memory(STEPSCOPE_DEVICE_CPU, static_cast<std::int64_t>(bytes));
      throw;
    }
  }
};

}  // namespace

bool count_free_of(c10::DataPtr& data) {
  if (wrapped_deleter == nullptr || data.get() != data.get_context()) return false;
  return data.get_deleter() == free_counted<false> || data.get_deleter() == free_counted<true> ||
         data.compare_exchange_deleter(wrapped_deleter, free_counted<true>);
}

// Returns false if the allocator in use cannot be wrapped.
extern "C" STEPSCOPE_API bool stepscope_bridge_watch_memory() {
  start_counting_blocks();
  wrapped_allocator = c10::GetCPUAllocator();
  wrapped_deleter = wrapped_allocator->raw_deleter();
  if (wrapped_deleter == nullptr) return false;
  static auto* const allocator = new CountingAllocator;
  c10::SetCPUAllocator(allocator);
  return c10::GetCPUAllocator() == allocator;
}

}  // namespace stepscope::bridge
