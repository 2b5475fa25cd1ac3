#include "engine/distributed/buckets.h"

#include <fmt/format.h>

namespace stepscope::distributed {
namespace {

// The checksum tells apart buckets that differ only in their middle.
std::string describe(const Bucket& bucket, std::size_t number,
                     std::span<const NamedParameter> parameters) {
  std::uint32_t checksum = 0;
  for (const Bucket::Slot& slot : bucket.slots) {
    checksum = static_cast<std::uint32_t>((checksum * 31ULL + slot.parameter) * 31 + slot.offset);
  }
  return fmt::format("gradient bucket {} ('{}' to '{}', {} values, layout {:x})", number,
                     parameters[bucket.slots.front().parameter].name,
                     parameters[bucket.slots.back().parameter].name, bucket.counts_offset,
                     checksum);
}

}  // namespace

std::vector<Bucket> plan_buckets(std::span<const NamedParameter> parameters,
                                 std::span<const std::int64_t> order, std::int64_t bucket_bytes) {
  std::vector<Bucket> buckets;
  for (const std::size_t parameter : order) {
    const Tensor& tensor = parameters[parameter].tensor;
    if (!tensor.requires_grad()) continue;
    if (buckets.empty() || buckets.back().counts_offset * size_of(DType::f32) >= bucket_bytes) {
      buckets.emplace_back();
    }
    Bucket& bucket = buckets.back();
    bucket.slots.push_back({.parameter = parameter, .offset = bucket.counts_offset});
    bucket.counts_offset += tensor.numel();
  }
  for (std::size_t number = 0; number < buckets.size(); ++number) {
    buckets[number].description = describe(buckets[number], number, parameters);
  }
  return buckets;
}

}  // namespace stepscope::distributed
