// Device memory and pinned host memory. The rig's lock must be held.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stepscope::rig {

// Every floating type reads as NaN when it is made of this.
constexpr std::byte poison{0xff};

struct Allocation {
  enum class Kind : std::uint8_t { device, pinned, registered };

  Kind kind;
  int device;
  std::byte* first;
  std::size_t bytes;

  bool holds(const void* address, std::size_t count) const {
    const auto offset = static_cast<std::size_t>(static_cast<const std::byte*>(address) - first);
    return offset <= bytes && count <= bytes - offset;
  }
};

// Poisoned, aligned to 256 bytes, and between guard pages. No address is ever used twice.
void* allocate(Allocation::Kind kind, int device, std::size_t bytes);
void register_host_memory(int device, void* first, std::size_t bytes);
void release(Allocation::Kind kind, void* first);

std::size_t bytes_allocated_on(int device);
// The live allocation with this byte, if any.
const Allocation* find_allocation(const void* address);
// "freed memory" and the like, or null if the address is none of the rig's.
const char* describe_address(const void* address);

// Makes the memory of these devices, a bit for each, usable, and that of the others not.
void open_devices(unsigned devices);
// Throws if the bytes between the end of an open allocation and its guard page have changed.
void check_margins();

// A kernel here could follow a pointer to pageable memory, which a GPU cannot. So each word that
// is one is pointed at a page that faults, and one that is never followed does no harm.
void disarm_host_pointers(std::byte* arguments, std::size_t bytes);

}  // namespace stepscope::rig
