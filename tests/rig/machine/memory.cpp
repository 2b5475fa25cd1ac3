#include "tests/rig/machine/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "tests/rig/machine/failure.h"
#include "tests/rig/machine/settings.h"

namespace stepscope::rig {
namespace {

using Kind = Allocation::Kind;

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t guard_bytes = 16 * page_bytes;
constexpr std::size_t poison_file_bytes = 2 << 20;
constexpr int no_memory = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

// An allocation ends as close to the end of its pages as its alignment lets it.
struct Region : Allocation {
  std::byte* pages;
  std::size_t page_span;
};

using Regions = std::map<const void*, Region>;  // By first byte.

// Never destroyed: CUDA is called during exit.
Regions& live = *new Regions;
std::vector<Region>& freed = *new std::vector<Region>;
unsigned open_mask = 0;

std::byte* reserve(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_NONE, no_memory, -1, 0);
  require(pages != MAP_FAILED, cudaErrorMemoryAllocation, "the host is out of addresses");
  return static_cast<std::byte*>(pages);
}

// Holds a whole aligned span of 32-bit offsets.
constexpr std::uintptr_t low_half = 0xffff'ffff;
constexpr std::size_t trap_bytes = 2 * (low_half + 1);
std::byte* const host_pointer_trap = reserve(trap_bytes);

// Private views of one poisoned file cost nothing until they are used.
void map_poison(std::byte* pages, std::size_t bytes, int protection) {
  static const int file = [] {
    const int made = memfd_create("poison", MFD_CLOEXEC);
    const std::vector content(poison_file_bytes, poison);
    require(write(made, content.data(), content.size()) == std::ssize(content), cudaErrorUnknown,
            "cannot make a file in memory");
    return made;
  }();
  for (std::size_t done = 0; done < bytes; done += poison_file_bytes) {
    require(mmap(pages + done, std::min(poison_file_bytes, bytes - done), protection,
                 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) != MAP_FAILED,
            cudaErrorMemoryAllocation, "the host is out of mappings");
  }
}

bool is_usable(const Allocation& allocation) {
  return allocation.kind != Kind::device || (open_mask >> allocation.device & 1);
}

int protection_of(const Allocation& allocation) {
  return is_usable(allocation) ? PROT_READ | PROT_WRITE : PROT_NONE;
}

bool is_near(const Region& region, const void* address) {
  if (region.kind == Kind::registered) return region.holds(address, 1);
  return address >= region.pages - guard_bytes &&
         address < region.pages + region.page_span + guard_bytes;
}

const Region* live_region_near(const void* address) {
  const auto after = live.upper_bound(address);
  if (after != live.begin() && is_near(std::prev(after)->second, address))
    return &std::prev(after)->second;
  return after != live.end() && is_near(after->second, address) ? &after->second : nullptr;
}

bool is_pageable(std::uintptr_t word) {
  if (word < 0x5000'0000'0000 || word >= 0x8000'0000'0000) return false;  // Heaps and stacks.
  // NOLINTBEGIN(performance-no-int-to-ptr)
  unsigned char is_resident = 0;
  return !describe_address(reinterpret_cast<void*>(word)) &&
         mincore(reinterpret_cast<void*>(word / page_bytes * page_bytes), 1, &is_resident) == 0;
  // NOLINTEND(performance-no-int-to-ptr)
}

}  // namespace

void* allocate(Kind kind, int device, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const std::size_t room = kind == Kind::device
                               ? settings().memory_bytes - bytes_allocated_on(device)
                               : sysconf(_SC_PHYS_PAGES) * page_bytes;
  if (bytes > room) throw Failure{cudaErrorMemoryAllocation, ""};
  const std::size_t span = round_up(bytes, page_bytes);
  std::byte* pages = reserve(span + 2 * guard_bytes) + guard_bytes;
  const Region region{{kind, device, pages + span - round_up(bytes, 256), bytes}, pages, span};
  map_poison(pages, span, protection_of(region));
  live.emplace(region.first, region);
  return region.first;
}

void register_host_memory(int device, void* first, std::size_t bytes) {
  const auto next = live.lower_bound(first);
  const Region region{{Kind::registered, device, static_cast<std::byte*>(first), bytes}};
  require(!find_allocation(first) && (next == live.end() || !region.holds(next->first, 1)),
          cudaErrorHostMemoryAlreadyRegistered, "the range overlaps memory that CUDA knows");
  live.emplace(first, region);
}

void release(Kind kind, void* first) {
  const auto found = live.find(first);
  require(found != live.end() && found->second.kind == kind,
          kind == Kind::registered ? cudaErrorHostMemoryNotRegistered : cudaErrorInvalidValue,
          "the address is not the start of live memory of this kind");
  if (const Region& region = found->second; kind != Kind::registered) {
    require(
        mmap(region.pages, region.page_span, PROT_NONE, no_memory | MAP_FIXED, -1, 0) != MAP_FAILED,
        cudaErrorUnknown, "the host is out of mappings");
    freed.push_back(region);
  }
  live.erase(found);
}

std::size_t bytes_allocated_on(int device) {
  std::size_t bytes = 0;
  for (const auto& [first, region] : live)
    if (region.kind == Kind::device && region.device == device) bytes += region.bytes;
  return bytes;
}

const Allocation* find_allocation(const void* address) {
  const Region* region = live_region_near(address);
  return region && region->holds(address, 1) ? region : nullptr;
}

const char* describe_address(const void* address) {
  if (address >= host_pointer_trap && address < host_pointer_trap + trap_bytes)
    return "pageable host memory";
  if (const Region* region = live_region_near(address)) {
    if (!region->holds(address, 1)) return "memory beyond the bounds of an allocation";
    return region->kind == Kind::device ? "device memory that is not its own" : "pinned memory";
  }
  const auto has_it = [&](const Region& region) { return is_near(region, address); };
  return std::ranges::any_of(freed, has_it) ? "freed memory" : nullptr;
}

void open_devices(unsigned devices) {
  const unsigned changed = devices ^ open_mask;
  if (changed == 0) return;
  open_mask = devices;
  for (const auto& [first, region] : live)
    if (region.kind == Kind::device && (changed >> region.device & 1))
      mprotect(region.pages, region.page_span, protection_of(region));
}

void check_margins() {
  for (const auto& [first, region] : live) {
    if (region.kind == Kind::registered || !is_usable(region)) continue;
    require(std::all_of(region.first + region.bytes, region.pages + region.page_span,
                        [](std::byte byte) { return byte == poison; }),
            cudaErrorIllegalAddress, "touched memory beyond the bounds of an allocation");
  }
}

void disarm_host_pointers(std::byte* arguments, std::size_t bytes) {
  const auto trap = (reinterpret_cast<std::uintptr_t>(host_pointer_trap) + low_half) & ~low_half;
  for (std::size_t offset = 0; offset + sizeof trap <= bytes; offset += sizeof trap) {
    std::uintptr_t word = 0;
    std::memcpy(&word, arguments + offset, sizeof word);
    // The low half stays, in case it is a field of its own beside one that was never set.
    if (is_pageable(word)) word = trap | (word & low_half);
    std::memcpy(arguments + offset, &word, sizeof word);
  }
}

}  // namespace stepscope::rig
