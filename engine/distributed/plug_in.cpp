// Merely loading MPI's libraries takes tenths of a second, so only a rank with peers does it.
#include "engine/core/plug_in.h"

#include <dlfcn.h>

#include "engine/core/errors.h"
#include "engine/distributed/transport.h"

namespace stepscope::distributed {

std::unique_ptr<Transport> start_mpi() {
  // Global, because Open MPI's own plug-ins look for its symbols there.
  const engine::PlugInEntry entry =
      engine::open_plug_in("libstepscope_mpi.so", "stepscope_mpi_transport_2", RTLD_GLOBAL);
  if (!entry.address) engine::fail<std::runtime_error>("init", "cannot load MPI: {}", entry.error);
  return std::unique_ptr<Transport>{
      reinterpret_cast<decltype(&stepscope_mpi_transport_2)>(entry.address)()};
}

}  // namespace stepscope::distributed
