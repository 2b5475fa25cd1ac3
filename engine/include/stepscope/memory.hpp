#pragma once

#include <stepscope/device.hpp>

#include <cstdint>
#include <optional>

namespace stepscope {

// What a tensor's memory is for. Operators work it out; modules, optimizers and loaders declare it.
enum class MemoryRole : std::uint8_t {
  parameter,
  optimizer_state,
  input,
  temporary,
  activation,
  gradient,
  autograd_detail,
  unknown,
};

// While one lives, every tensor that this thread allocates is declared to have the role.
class MemoryRoleScope {
 public:
  explicit MemoryRoleScope(MemoryRole role);
  ~MemoryRoleScope();
  MemoryRoleScope(const MemoryRoleScope&) = delete;
  MemoryRoleScope& operator=(const MemoryRoleScope&) = delete;

 private:
  std::optional<MemoryRole> outer_;
};

// The bytes that live tensors asked for.
std::int64_t memory_allocated(Device device = Device::cpu());
// The part of them that has this role.
std::int64_t memory_allocated(MemoryRole role, Device device = Device::cpu());
// All that the allocator holds from the system, cached blocks and rounding included.
std::int64_t memory_reserved(Device device = Device::cpu());
// Returns the cached memory to the system.
void empty_cache(Device device = Device::cpu());

}  // namespace stepscope
