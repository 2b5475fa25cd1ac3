// A process's place in its job, as torchrun, Open MPI, MPICH or Slurm announce it.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

namespace stepscope::spool {

inline std::optional<std::int64_t> count_from_environment(const char* variable) {
  const char* found = std::getenv(variable);
  const std::string_view text = found != nullptr ? found : "";
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 0) return std::nullopt;
  return value;
}

struct Placement {
  std::int64_t rank = 0;
  std::int64_t world_size = -1;
};

inline Placement placement_from_environment() {
  // Innermost launcher first: torchrun is often started by mpirun, and mpirun by Slurm.
  constexpr std::pair<const char*, const char*> launchers[]{
      {"RANK", "WORLD_SIZE"},
      {"STEPSCOPE_RANK", "STEPSCOPE_WORLD_SIZE"},  // From a parent that learnt its own rank late.
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"SLURM_PROCID", "SLURM_NTASKS"},
      {"LOCAL_RANK", "WORLD_SIZE"},  // All that Lightning tells its ranks before they join.
  };
  for (const auto& [rank_variable, world_size_variable] : launchers) {
    if (const auto rank = count_from_environment(rank_variable)) {
      return {.rank = *rank,
              .world_size = count_from_environment(world_size_variable).value_or(-1)};
    }
  }
  return {};
}

}  // namespace stepscope::spool
