// How a process says that its job is divided among the ranks. It is stored in the source's
// metadata, and no consumer needs to know a key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/model/catalog.h"
#include "trace/model/rank_set.h"

namespace stepscope::trace {

struct ProcessGroup {
  // The same on all of its ranks. Groups that have no rank in common may share one.
  std::string name;
  std::string description;  // The framework's, such as "mesh_tp" or "DATA_PARALLEL_GROUP".
  RankSet ranks;            // Numbered in the whole job. Empty if they are not known.

  auto operator<=>(const ProcessGroup&) const = default;
};

// What makes a model's collectives for the user.
enum class Wrapper : std::uint8_t { ddp, fsdp1, fsdp2, tensor_parallel, pipeline, deepspeed };

template <>
struct Spellings<Wrapper> {
  static constexpr std::array names{"ddp",      "fsdp1",    "fsdp2", "tensor_parallel",
                                    "pipeline", "deepspeed"};
};

struct JobLayout {
  struct Pipeline {
    std::string schedule;            // Its class, such as "ScheduleGPipe".
    std::int64_t stages = 0;         // On all ranks together.
    std::int64_t micro_batches = 0;  // In a step.
  };

  const ProcessGroup* find_group(std::string_view name) const;

  std::vector<ProcessGroup> groups;         // Those that it is in, by name.
  std::map<Wrapper, std::string> wrappers;  // With the line that made each, if that is known.
  std::optional<Pipeline> pipeline;
};

// Of one rank's sources together. A probe describes its process with these keys and values:
//   "group NAME"     "RANKS\nDESCRIPTION"
//   "wrapper NAME"   "LOCATION"
//   "pipeline"       "SCHEDULE\nSTAGES\nMICRO_BATCHES"
JobLayout read_layout(const Catalog& catalog, std::span<const SourceId> sources);

void note_group(Source& source, const ProcessGroup& group);

}  // namespace stepscope::trace
