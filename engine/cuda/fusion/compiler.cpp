#include "engine/cuda/fusion/compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "engine/cuda/check.h"

namespace stepscope::engine::cuda {
namespace {

void check(nvrtcResult status, std::string_view call) {
  if (status != NVRTC_SUCCESS) throw_failure(call, nvrtcGetErrorString(status));
}

// The newest that NVRTC knows and that is not beyond the GPU's.
int nearest_architecture(int capability) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()), "nvrtcGetSupportedArchs");
  std::erase_if(known, [=](int architecture) { return architecture > capability; });
  if (known.empty()) {
    throw_failure("NVRTC", "it cannot compile for sm_" + std::to_string(capability));
  }
  return std::ranges::max(known);
}

std::vector<char> fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                        nvrtcResult (*get)(nvrtcProgram, char*), std::string_view call) {
  std::size_t size = 0;
  check(get_size(program, &size), call);
  std::vector<char> bytes(size);
  check(get(program, bytes.data()), call);
  return bytes;
}

}  // namespace

std::vector<char> compile_kernel(const KernelSource& source, int capability) {
  const int architecture = nearest_architecture(capability);
  const bool is_known = architecture == capability;
  const std::string target = (is_known ? "--gpu-architecture=sm_" : "--gpu-architecture=compute_") +
                             std::to_string(architecture);
  // Rounding each product makes the results those of the separate kernels.
  const std::array options{target.c_str(), "--std=c++20", "--fmad=false",
                           "--device-as-default-execution-space"};

  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.text.c_str(), (source.name + ".cu").c_str(), 0, nullptr,
                           nullptr),
        "nvrtcCreateProgram");
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner{&program,
                                                                            nvrtcDestroyProgram};
  const nvrtcResult status = nvrtcCompileProgram(program, options.size(), options.data());
  if (status != NVRTC_SUCCESS) {
    const auto log =
        fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog, "nvrtcGetProgramLog");
    throw_failure("nvrtcCompileProgram",
                  std::string{nvrtcGetErrorString(status)} + "\n" + log.data());
  }
  return is_known ? fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN, "nvrtcGetCUBIN")
                  : fetch(program, nvrtcGetPTXSize, nvrtcGetPTX, "nvrtcGetPTX");
}

}  // namespace stepscope::engine::cuda
