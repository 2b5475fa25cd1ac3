// Collectives on NCCL.
#include <nccl.h>
#include <stepscope/distributed.hpp>

#include <bit>
#include <string>

#include "engine/cuda/check.h"
#include "engine/cuda/runtime/devices.h"
#include "engine/cuda/runtime/plug_in.h"

namespace stepscope::engine::cuda {
namespace {

using distributed::ReduceOp;

void check_nccl(ncclResult_t status, std::string_view call) {
  if (status == ncclSuccess) return;
  std::string reason = ncclGetErrorString(status);
  const char* const detail = ncclGetLastError(nullptr);
  if (detail != nullptr && *detail != '\0') reason.append(": ").append(detail);
  throw_failure(call, reason);
}

class NcclRing final : public gpu::Ring {
 public:
  NcclRing(const Id& id, int rank, int world_size) {
    check_nccl(ncclCommInitRank(&communicator_, world_size, std::bit_cast<ncclUniqueId>(id), rank),
               "ncclCommInitRank");
  }
  // Unlike ncclCommDestroy, this waits for no other rank, which may have died.
  ~NcclRing() override { ncclCommAbort(communicator_); }
  NcclRing(const NcclRing&) = delete;
  NcclRing& operator=(const NcclRing&) = delete;

  void all_reduce(gpu::Queue queue, std::span<std::byte> data, DType dtype, ReduceOp op) override {
    prepare(queue);
    ncclRedOp_t operation = ncclSum;
    if (op != ReduceOp::sum) operation = op == ReduceOp::min ? ncclMin : ncclMax;
    check_nccl(ncclAllReduce(data.data(), data.data(), data.size() / size_of(dtype),
                             dtype == DType::f32 ? ncclFloat32 : ncclInt64, operation,
                             communicator_, queue.stream),
               "ncclAllReduce");
  }

  void broadcast(gpu::Queue queue, std::span<std::byte> data, int root) override {
    prepare(queue);
    check_nccl(ncclBroadcast(data.data(), data.data(), data.size(), ncclUint8, root, communicator_,
                             queue.stream),
               "ncclBroadcast");
  }

 private:
  void prepare(gpu::Queue queue) const {
    select_device(queue.device);
    ncclResult_t earlier = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(communicator_, &earlier), "ncclCommGetAsyncError");
    check_nccl(earlier, "an earlier collective");
  }

  ncclComm_t communicator_ = nullptr;
};

}  // namespace

gpu::Ring::Id CudaRuntime::new_ring_id(int device) {
  select_device(device);
  ncclUniqueId id{};
  check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  return std::bit_cast<gpu::Ring::Id>(id);
}

std::unique_ptr<gpu::Ring> CudaRuntime::join_ring(int device, const gpu::Ring::Id& id, int rank,
                                                  int world_size) {
  select_device(device);
  return std::make_unique<NcclRing>(id, rank, world_size);
}

}  // namespace stepscope::engine::cuda
