#include <sys/mman.h>

#include <cstdlib>

#include "engine/cpu/cpu_backend.h"

namespace stepscope::engine::cpu {

std::byte* CpuBackend::reserve_memory(std::int64_t bytes) {
  constexpr std::int64_t cache_line_bytes = 64;
  constexpr std::int64_t huge_page_bytes = std::int64_t{2} << 20;
  const bool is_huge = bytes >= huge_page_bytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? huge_page_bytes : cache_line_bytes, bytes) != 0) {
    return nullptr;
  }
  // Only advice: where it is taken, streaming through a large tensor misses the TLB far less.
  if (is_huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

void CpuBackend::release_memory(std::byte* memory) { std::free(memory); }

}  // namespace stepscope::engine::cpu
