// What moves data between the ranks.
#pragma once

#include <stepscope/distributed.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

namespace stepscope::distributed {

struct Placement {
  int rank = 0;
  int world_size = 1;
  int local_rank = 0;
  int threads = 1;
};

// One thread makes a transport and all calls on it.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual Placement placement() const = 0;

  // Fills `all` with every rank's `mine`. This is where ranks wait for each other, so it leaves the
  // processor to others. Returns false once `keep_waiting` does; the transport may then still write
  // to `all`, and is of no further use.
  virtual bool meet(std::span<const std::byte> mine, std::span<std::byte> all,
                    const std::function<bool()>& keep_waiting) = 0;

  // `dtype` is f32 or i64, and `op` is not the mean.
  virtual void all_reduce(std::span<std::byte> data, DType dtype, ReduceOp op) = 0;
  virtual void broadcast(std::span<std::byte> data, int root) = 0;

  // Leaves the job in good order. Without it, the launcher ends the other ranks when this one ends.
  virtual void leave() = 0;
};

// The plug-in's one entry. Its number changes with this interface.
extern "C" Transport* stepscope_mpi_transport_2();

// Loads the plug-in and joins the job.
std::unique_ptr<Transport> start_mpi();

}  // namespace stepscope::distributed
