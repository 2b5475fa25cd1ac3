// What the launcher says about the job, before MPI is there to ask.
#pragma once

#include <cstdlib>
#include <initializer_list>

namespace stepscope::distributed {

// 0 if no launcher says.
inline long launched_ranks() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* count = std::getenv(name)) return std::strtol(count, nullptr, 10);
  }
  return 0;
}

inline bool has_peers() {
  // Slurm's `srun --mpi=pmix` gives a rank and no count.
  return launched_ranks() == 0 ? std::getenv("PMIX_RANK") != nullptr : launched_ranks() > 1;
}

}  // namespace stepscope::distributed
