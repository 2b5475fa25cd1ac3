// The runtime's calls that launch kernels.
#include <cuda_runtime_api.h>

#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "tests/rig/machine/grid.h"
#include "tests/rig/machine/memory.h"
#include "tests/rig/machine/settings.h"
#include "tests/rig/machine/streams.h"
#include "tests/rig/rig.h"

using namespace stepscope::rig;

namespace {

constexpr std::size_t most_argument_bytes = 32764;

auto& kernels = *new std::map<const void*, Kernel>;

// A launch copies its arguments.
class Arguments {
 public:
  Arguments(const Signature& signature, void* const* values) {
    std::size_t total_bytes = 0;
    for (std::size_t index = 0; index < signature.parameter_count; ++index) {
      const auto [bytes, clear_padding] = signature.parameters[index];
      total_bytes += bytes;
      auto& storage = storage_.emplace_back(bytes / sizeof(Line) + 1);
      std::memcpy(storage.data(), values[index], bytes);
      clear_padding(storage.data());  // Or what is left of an old pointer may pass for one.
      disarm_host_pointers(storage.front().bytes, bytes);
      addresses_.push_back(storage.data());
    }
    require(total_bytes <= most_argument_bytes, cudaErrorInvalidValue, "the arguments are too big");
  }

  void* const* addresses() const { return addresses_.data(); }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  std::vector<std::vector<Line>> storage_;
  std::vector<void*> addresses_;
};

bool fits(dim3 size, const int (&limits)[3]) {
  const auto within = [](std::int64_t extent, int limit) { return extent >= 1 && extent <= limit; };
  return within(size.x, limits[0]) && within(size.y, limits[1]) && within(size.z, limits[2]);
}

void submit_kernel(cudaStream_t handle, Job job) {
  const auto stream = find_stream(handle);
  require(stream->device == this_thread().device, cudaErrorInvalidResourceHandle,
          "the stream is not of the current device");
  const cudaDeviceProp limits = properties_of(stream->device);
  const dim3 threads = job.activity.threads;
  require(fits(job.activity.blocks, limits.maxGridSize), cudaErrorInvalidConfiguration,
          "the grid is empty or too big");
  require(fits(threads, limits.maxThreadsDim) &&
              std::cmp_less_equal(threads.x * threads.y * threads.z, limits.maxThreadsPerBlock),
          cudaErrorInvalidConfiguration, "the block is empty or too big");
  stream->submit(std::move(job));
}

void launch(const cudaLaunchConfig_t& config, const void* address, void** values) {
  const auto found = kernels.find(address);
  require(found != kernels.end(), cudaErrorInvalidDeviceFunction,
          "the rig knows a kernel only from cudaLaunchKernelEx or cudaLibraryGetKernel");
  require(config.dynamicSmemBytes == 0 && config.numAttrs == 0, cudaErrorNotSupported,
          "the rig has neither dynamic shared memory nor launch attributes");
  const Kernel& kernel = found->second;
  const auto arguments = std::make_shared<Arguments>(kernel.signature, values);
  const dim3 blocks = config.gridDim;
  const dim3 threads = config.blockDim;
  submit_kernel(
      config.stream,
      {.activity = {.name = kernel.symbols.name, .blocks = blocks, .threads = threads},
       .run = [=, &kernel] { run_grid(kernel, arguments->addresses(), blocks, threads); }});
}

}  // namespace

void stepscope::rig::register_kernel(const void* kernel, const Signature& signature) {
  if (start() != cudaSuccess) return;
  locked([&] {
    if (!kernels.contains(kernel))
      kernels.emplace(kernel, Kernel{kernel, signature, symbols_of(kernel)});
  });
}

cudaError_t stepscope::rig::enqueue(cudaStream_t stream, Work work) {
  return api("cudaLaunchKernel", [&] {
    static auto& names = *new std::set<std::string>;
    submit_kernel(stream, {.activity = {.name = names.insert(work.name).first->c_str(),
                                        .blocks = work.blocks,
                                        .threads = work.threads},
                           .run = work.run ? std::move(work.run) : [] {},
                           .ready = std::move(work.ready)});
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  return api(__func__, [&] { launch(*config, kernel, arguments); });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return api(__func__, [&] { launch({blocks, threads, shared_bytes, stream}, kernel, arguments); });
}
