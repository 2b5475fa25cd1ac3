#include "engine/memory/size_class_pool.h"

#include <algorithm>
#include <bit>

#include "engine/backend/backend.h"

namespace stepscope::engine {
namespace {

// Shapes that keep changing would otherwise leave a full cache in every size class.
constexpr std::int64_t max_reserved_per_peak_byte = 3;
constexpr std::int64_t always_allowed_bytes = std::int64_t{256} << 20;

}  // namespace

bool SizeClassPool::take(Block& block) {
  SizeClass& size_class = size_class_of(block.bytes);
  if (size_class.cached.empty() && !grow(size_class)) return false;
  block.data = size_class.cached.back();
  size_class.cached.pop_back();
  taken_ += block.bytes;
  peak_taken_ = std::max(peak_taken_, taken_);
  return true;
}

void SizeClassPool::give_back(Block& block) noexcept {
  taken_ -= block.bytes;
  size_class_of(block.bytes).cached.push_back(block.data);
}

void SizeClassPool::release_cache() {
  for (SizeClass& size_class : size_classes_) {
    for (std::byte* const data : size_class.cached) {
      backend_.release_memory(data);
      reserved_ -= size_class.capacity;
      --size_class.count;
    }
    size_class.cached.clear();
  }
}

// Multiples of 64 bytes up to 512, then four classes to each power of two.
SizeClassPool::SizeClass& SizeClassPool::size_class_of(std::int64_t bytes) {
  const auto last_byte = static_cast<std::uint64_t>(bytes - 1);
  const int shift = std::max<int>(std::bit_width(last_byte), 9) - 3;
  const std::uint64_t steps = last_byte >> shift;
  SizeClass& size_class = size_classes_[(shift - 6) * 4 + steps];
  size_class.capacity = static_cast<std::int64_t>((steps + 1) << shift);
  return size_class;
}

bool SizeClassPool::grow(SizeClass& size_class) {
  if (reserved_ > always_allowed_bytes + max_reserved_per_peak_byte * peak_taken_) release_cache();
  size_class.cached.reserve(std::bit_ceil(size_class.count + 1));
  std::byte* const data = backend_.reserve_memory(size_class.capacity);
  if (!data) return false;
  size_class.cached.push_back(data);
  ++size_class.count;
  reserved_ += size_class.capacity;
  return true;
}

}  // namespace stepscope::engine
