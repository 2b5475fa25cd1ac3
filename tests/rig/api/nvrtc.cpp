// Generated kernels. The real NVRTC compiles each, and the rig notes which source gave which image.
// When the image is loaded, it runs that source instead.
#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "tests/rig/machine/compiler.h"
#include "tests/rig/machine/handles.h"
#include "tests/rig/machine/session.h"
#include "tests/rig/machine/settings.h"

using namespace stepscope::rig;

#define REAL(function) reinterpret_cast<decltype(&(function))>(real_function(RIG_NVRTC, #function))

namespace {

struct Image {
  Source source;
  int architecture = 0;
  bool is_ptx = false;
  std::string bytes;

  // Machine code runs within its major version, and PTX on anything later.
  bool runs_on(int capability) const {
    return architecture <= capability && (is_ptx || architecture / 10 == capability / 10);
  }
};

using Libraries = Handles<cudaLibrary_t, Image>;

auto& programs = *new std::map<nvrtcProgram, Image>;
auto& images = *new std::vector<Image>;

void note_option(Image& image, std::string_view option) {
  if (option.starts_with("--gpu-architecture=") || option.starts_with("-arch="))
    image.architecture = std::strtol(&option[option.rfind('_') + 1], nullptr, 10);
}

void note_image(nvrtcProgram program, bool is_ptx, const char* bytes, std::size_t size) {
  if (size == 0) return;
  locked([&] {
    Image& image = images.emplace_back(programs[program]);
    image.is_ptx = is_ptx;
    image.bytes.assign(bytes, size);
  });
}

}  // namespace

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* text, const char* name,
                               int header_count, const char* const* headers,
                               const char* const* header_names) {
  const auto status =
      REAL(nvrtcCreateProgram)(program, text, name, header_count, headers, header_names);
  if (status != NVRTC_SUCCESS) return status;
  Source source{text};
  for (int index = 0; index < header_count; ++index)
    source.headers[header_names[index]] = headers[index];
  locked([&] { programs[*program] = {source}; });
  return status;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  locked([&] {
    for (int index = 0; index < count; ++index) note_option(programs[program], options[index]);
  });
  return REAL(nvrtcCompileProgram)(program, count, options);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  std::size_t size = 0;
  const auto status = REAL(nvrtcGetCUBIN)(program, cubin);
  if (status == NVRTC_SUCCESS) REAL(nvrtcGetCUBINSize)(program, &size);
  note_image(program, false, cubin, size);
  return status;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) {
  std::size_t size = 0;
  const auto status = REAL(nvrtcGetPTX)(program, ptx);
  if (status == NVRTC_SUCCESS) REAL(nvrtcGetPTXSize)(program, &size);
  note_image(program, true, ptx, size);
  return status;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption*, void**,
                                unsigned, cudaLibraryOption*, void**, unsigned) {
  return api(__func__, [&] {
    // The code's length is unknown, so this reads no further than the first difference.
    const auto found = std::ranges::find_if(images, [&](const Image& image) {
      const auto& bytes = image.bytes;
      return std::mismatch(bytes.begin(), bytes.end(), static_cast<const char*>(code)).first ==
             bytes.end();
    });
    require(found != images.end(), cudaErrorInvalidKernelImage,
            "the rig loads only what NVRTC has made in this process");
    require(found->runs_on(settings().capability), cudaErrorNoKernelImageForDevice,
            "the image is for another architecture");
    *library = Libraries::add(*found);
  });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return api(__func__, [&] {
    const auto image = Libraries::at(library);
    require(image->bytes.find(name) != std::string::npos, cudaErrorSymbolNotFound,
            "the image has no such kernel");
    *kernel = static_cast<cudaKernel_t>(const_cast<void*>(compile_for_host(image->source, name)));
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return api(__func__, [&] { Libraries::remove(library); });
}
