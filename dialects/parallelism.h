// What the names of groups and collectives tell of how a job is divided, and of what it sends.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stepscope::inline dialects {

struct GroupMeaning {
  // "data", "tensor", "pipeline", "expert" or "context". Empty if the description does not tell.
  std::string_view axis;
  bool is_sharded = false;
  // It joins several of those, or serves one layer, and so is no dimension of the job.
  bool is_auxiliary = false;
};

// For the descriptions of DeviceMesh, such as "mesh_dp_shard", and of Megatron.
GroupMeaning classify_group(std::string_view description);

enum class Traffic : std::uint8_t {
  other,
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  one_way,  // A broadcast, a reduction to one rank, a send or a receive.
};

Traffic traffic_of(std::string_view collective);

// What each link carries if every rank brings so many bytes, as NCCL's tests count it.
std::optional<double> bus_bytes(Traffic traffic, std::int64_t input_bytes, std::int64_t ranks);

}  // namespace stepscope::inline dialects
