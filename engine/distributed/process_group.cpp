#include <stepscope/cuda.hpp>
#include <stepscope/distributed.hpp>

#include <algorithm>

#include "engine/core/errors.h"
#include "engine/core/tracer.h"
#include "engine/distributed/collectives.h"
#include "engine/distributed/launcher.h"
#include "engine/gpu/loading.h"

namespace stepscope::distributed {
namespace {

Communicator* join_job() {
  if (!has_peers()) return nullptr;
  // Never destroyed, so that handles stay valid in the destructors of globals.
  return new Communicator{start_mpi};
}

void expect_defined(std::string_view operation, const Tensor& tensor) {
  if (!tensor.defined()) engine::fail(operation, "the tensor is undefined");
}

}  // namespace

ProcessGroup init() {
  static Communicator* const communicator = join_job();
  return ProcessGroup{communicator};
}

int ProcessGroup::rank() const { return communicator_ ? communicator_->placement().rank : 0; }

int ProcessGroup::world_size() const {
  return communicator_ ? communicator_->placement().world_size : 1;
}

int ProcessGroup::local_rank() const {
  return communicator_ ? communicator_->placement().local_rank : 0;
}

Device ProcessGroup::local_gpu() const {
  const Device device = Device::cuda(local_rank() % std::max(cuda::device_count(), 1));
  engine::gpu::expect_available(device, "local_gpu");
  return device;
}

int ProcessGroup::threads_per_rank() const {
  const int threads = get_num_threads();
  return communicator_ ? std::min(communicator_->placement().threads, threads) : threads;
}

void ProcessGroup::all_reduce(const Tensor& tensor, ReduceOp op) const {
  engine::graph_break("all_reduce");
  expect_defined("all_reduce", tensor);
  if (op == ReduceOp::mean && !is_floating(tensor.dtype())) {
    engine::fail("all_reduce", "the mean needs a floating-point tensor, not {}", form_of(tensor));
  }
  if (communicator_) distributed::all_reduce(*communicator_, tensor, op);
}

void ProcessGroup::broadcast(const Tensor& tensor, int root) const {
  engine::graph_break("broadcast");
  expect_defined("broadcast", tensor);
  if (root < 0 || root >= world_size()) {
    engine::fail("broadcast", "there is no rank {} in a world of {}", root, world_size());
  }
  if (communicator_) distributed::broadcast(*communicator_, tensor, root, form_of(tensor));
}

void ProcessGroup::barrier() const {
  engine::graph_break("barrier");
  if (communicator_) distributed::barrier(*communicator_, "a barrier");
}

void ProcessGroup::set_timeout(std::chrono::duration<double> timeout) const {
  if (!(timeout.count() > 0)) engine::fail("set_timeout", "{} s is not above 0", timeout.count());
  if (communicator_) communicator_->set_timeout(timeout);
}

}  // namespace stepscope::distributed
