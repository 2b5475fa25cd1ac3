// NCCL for ranks that never meet. Each gets its own data back, as if all the others had the same.
#include <nccl.h>

#include <cstring>
#include <utility>

#include "tests/rig/simulator/library_range.h"
#include "tests/rig/simulator/timeline.h"

using namespace stepscope::rig::simulator;

struct ncclComm {  // NOLINT(readability-identifier-naming): NCCL's header names it.
  int rank = 0;
  int size = 1;
};

namespace {

struct Launch {
  const char* kernel = nullptr;
  cudaStream_t stream = nullptr;
};

// The calls of a group become one kernel, which the end of the outermost group launches.
thread_local int group_depth = 0;
thread_local Launch pending;

ncclResult_t launch_pending() {
  if (group_depth > 0 || pending.kernel == nullptr) return ncclSuccess;
  const Launch next = std::exchange(pending, {});
  return launch(next.kernel, next.stream, 2) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t communicate(const char* call, const char* kernel, cudaStream_t stream) {
  const LibraryRange range{"NCCL", call};
  pending = {kernel, stream};
  return launch_pending();
}

std::size_t size_of(ncclDataType_t type) {
  if (type == ncclInt64 || type == ncclUint64 || type == ncclFloat64) return 8;
  if (type == ncclInt32 || type == ncclUint32 || type == ncclFloat32) return 4;
  return type == ncclFloat16 || type == ncclBfloat16 ? 2 : 1;
}

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) { return *id = {{1}}, ncclSuccess; }

ncclResult_t ncclCommInitRank(ncclComm_t* group, int size, ncclUniqueId, int rank) {
  return *group = new ncclComm{rank, size}, ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* group, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t*) {
  return ncclCommInitRank(group, size, id, rank);
}

// The others' colours are not known, so all count as having the same.
ncclResult_t ncclCommSplit(ncclComm_t group, int, int, ncclComm_t* part, ncclConfig_t*) {
  return *part = new ncclComm{*group}, ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm* const group, int* size) {
  return *size = group->size, ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm* const group, int* rank) {
  return *rank = group->rank, ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) { return *error = ncclSuccess; }
ncclResult_t ncclCommFinalize(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommDestroy(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommAbort(ncclComm_t) { return ncclSuccess; }

ncclResult_t ncclGroupStart() {
  const LibraryRange range{"NCCL", __func__};
  ++group_depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const LibraryRange range{"NCCL", __func__};
  --group_depth;
  return launch_pending();
}

ncclResult_t ncclAllReduce(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t,
                           cudaStream_t stream) {
  return communicate(__func__, "ncclDevKernel_AllReduce_Sum_f32_RING_LL", stream);
}

ncclResult_t ncclReduceScatter(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t,
                               cudaStream_t stream) {
  return communicate(__func__, "ncclDevKernel_ReduceScatter_Sum_f32_RING_LL", stream);
}

ncclResult_t ncclBroadcast(const void*, void*, size_t, ncclDataType_t, int, ncclComm_t,
                           cudaStream_t stream) {
  return communicate(__func__, "ncclDevKernel_Broadcast_RING_LL", stream);
}

ncclResult_t ncclBcast(void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t stream) {
  return communicate(__func__, "ncclDevKernel_Broadcast_RING_LL", stream);
}

ncclResult_t ncclAllGather(const void* own, void* all, size_t count, ncclDataType_t type,
                           ncclComm_t group, cudaStream_t stream) {
  const std::size_t bytes = count * size_of(type);
  for (int rank = 0; rank < group->size; ++rank)
    std::memmove(static_cast<std::byte*>(all) + rank * bytes, own, bytes);
  return communicate(__func__, "ncclDevKernel_AllGather_RING_LL", stream);
}

ncclResult_t ncclSend(const void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t stream) {
  return communicate(__func__, "ncclDevKernel_SendRecv", stream);
}

ncclResult_t ncclRecv(void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t stream) {
  return communicate(__func__, "ncclDevKernel_SendRecv", stream);
}
