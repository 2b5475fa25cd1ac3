// The calls of NCCL that need a GPU, for ranks on one machine.
#include <nccl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "tests/rig/libraries/collective.h"
#include "tests/rig/libraries/refusal.h"

namespace stepscope::rig {
namespace {

// The part of a communicator that queued work keeps alive.
class Channel {
 public:
  Channel(const char* path, int rank, int size, int device) : exchange{path, rank, size, device} {}

  bool poll(const Collective& collective) {
    if (is_aborted || error != ncclSuccess) return true;
    bool is_ready = true;
    error = status_of<ncclResult_t>("NCCL", [&] {
      if (!std::exchange(has_posted_, true)) collective.post(exchange);
      is_ready = exchange.have_all_posted();
    });
    return is_ready;
  }

  void finish(const Collective& collective) {
    has_posted_ = false;
    if (is_aborted) return;
    // A real kernel would hang until the communicator was aborted.
    if (error != ncclSuccess) throw std::runtime_error{"a collective cannot finish"};
    collective.finish(exchange);
  }

  Exchange exchange;
  std::atomic<ncclResult_t> error = ncclSuccess;
  std::atomic<bool> is_aborted = false;

 private:
  bool has_posted_ = false;
};

}  // namespace
}  // namespace stepscope::rig

using namespace stepscope::rig;

struct ncclComm {  // NOLINT(readability-identifier-naming): the header names it.
  std::shared_ptr<Channel> channel;
  int device = 0;
  // Collectives run in the order of their calls, whatever their streams.
  cudaEvent_t latest = nullptr;
  std::optional<cudaStream_t> latest_stream;
};

namespace {

struct Request {
  ncclComm_t communicator;
  cudaStream_t stream;
  Collective collective;
};

thread_local int group_depth = 0;
thread_local std::vector<Request> grouped;

void check(cudaError_t status) {
  require(status == cudaSuccess, ncclUnhandledCudaError, cudaGetErrorString(status));
}

// NCCL makes a communicator's device current for as long as it needs it.
class DeviceScope {
 public:
  explicit DeviceScope(int device)
      : previous_{current_device(ncclUnhandledCudaError)}, is_other_{device != previous_} {
    if (is_other_) check(cudaSetDevice(device));
  }
  ~DeviceScope() {
    if (is_other_) cudaSetDevice(previous_);
  }

 private:
  int previous_;
  bool is_other_;
};

void launch(const Request& request) {
  ncclComm& communicator = *request.communicator;
  const Collective& collective = request.collective;
  const DeviceScope scope{communicator.device};
  const std::shared_ptr channel = communicator.channel;
  require(is_device_memory(collective.output, collective.bytes()) &&
              (!collective.reads_input(channel->exchange.rank()) ||
               is_device_memory(collective.input, collective.bytes())),
          ncclInvalidArgument, "a buffer is not all in the memory of the communicator's device");

  const bool keeps_order = !is_capturing(request.stream);
  if (keeps_order && communicator.latest_stream.value_or(request.stream) != request.stream) {
    check(cudaStreamWaitEvent(request.stream, communicator.latest));
  }
  check(enqueue(request.stream, {.name = collective.kernel_name(),
                                 .run = [=] { channel->finish(collective); },
                                 .ready = [=] { return channel->poll(collective); },
                                 .threads = dim3(512)}));
  if (!keeps_order) return;
  check(cudaEventRecord(communicator.latest, request.stream));
  communicator.latest_stream = request.stream;
}

ncclResult_t submit(const char* call, const Request& request) {
  return status_of<ncclResult_t>(call, [&] {
    const Collective& collective = request.collective;
    require(request.communicator, ncclInvalidArgument, "there is no communicator");
    const int root = collective.root.value_or(0);
    require(root >= 0 && root < request.communicator->channel->exchange.size(), ncclInvalidArgument,
            "the root is not a rank");
    require(collective.fold < ncclNumOps, ncclInvalidArgument, "there is no such reduction");
    require(collective.bytes() <= Exchange::capacity_bytes, ncclInternalError,
            "the buffer is too large for the rig");
    if (collective.count == 0) return;
    if (group_depth > 0) {
      grouped.push_back(request);
    } else {
      launch(request);
    }
  });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  if (!id) return ncclInvalidArgument;
  *id = {};
  const int length = std::snprintf(id->internal, sizeof id->internal, "%s/stepscope-rig-nccl-%d-%x",
                                   std::filesystem::temp_directory_path().c_str(), getpid(),
                                   std::random_device{}());
  return length < NCCL_UNIQUE_ID_BYTES ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t* result, int size, ncclUniqueId id, int rank) {
  return status_of<ncclResult_t>(__func__, [&] {
    require(result && rank >= 0 && rank < size, ncclInvalidArgument, "the rank is out of range");
    require(id.internal[0] == '/' && id.internal[NCCL_UNIQUE_ID_BYTES - 1] == 0,
            ncclInvalidArgument, "the unique id is not valid");
    auto communicator = std::make_unique<ncclComm>();
    communicator->device = current_device(ncclUnhandledCudaError);
    communicator->channel =
        std::make_shared<Channel>(id.internal, rank, size, communicator->device);
    check(cudaEventCreateWithFlags(&communicator->latest, cudaEventDisableTiming));
    *result = communicator.release();
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t communicator) {
  return status_of<ncclResult_t>(__func__, [&] {
    if (communicator) check(cudaEventSynchronize(communicator->latest));
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  if (!communicator) return ncclSuccess;
  const ncclResult_t status = ncclCommFinalize(communicator);
  cudaEventDestroy(communicator->latest);
  delete communicator;
  return status;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  if (!communicator) return ncclSuccess;
  communicator->channel->is_aborted = true;
  cudaEventDestroy(communicator->latest);
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* error) {
  if (!communicator || !error) return ncclInvalidArgument;
  *error = communicator->channel->error;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclRedOp_t fold, ncclComm_t communicator, cudaStream_t stream) {
  return submit(__func__, {communicator, stream, {input, output, count, type, fold}});
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t communicator, cudaStream_t stream) {
  return submit(__func__, {communicator, stream, {input, output, count, type, ncclSum, root}});
}

ncclResult_t ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return status_of<ncclResult_t>(__func__, [] {
    require(group_depth > 0, ncclInvalidUsage, "no group was started");
    if (--group_depth > 0) return;
    for (const Request& request : std::exchange(grouped, {})) launch(request);
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
