// Which gradients travel together, and where each lies in its bucket.
#pragma once

#include <stepscope/tensor.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace stepscope::distributed {

struct NamedParameter {
  std::string name;
  Tensor tensor;
};

// A flat f32 tensor: the gradients, then for each the number of ranks that had one.
struct Bucket {
  struct Slot {
    std::size_t parameter;
    std::int64_t offset;
  };

  std::vector<Slot> slots;
  std::int64_t counts_offset = 0;
  std::string description;
};

// Cuts the parameters, taken in `order`, into buckets of `bucket_bytes` or a little more. Frozen
// ones are left out.
std::vector<Bucket> plan_buckets(std::span<const NamedParameter> parameters,
                                 std::span<const std::int64_t> order, std::int64_t bucket_bytes);

}  // namespace stepscope::distributed
