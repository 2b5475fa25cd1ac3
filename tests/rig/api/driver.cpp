// libcuda.so.1: what a tool asks the driver about the machine. None of it takes the rig's lock.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdio>

#include "tests/rig/machine/session.h"
#include "tests/rig/machine/settings.h"

using namespace stepscope::rig;

namespace {

// The two APIs number these errors, and device attributes, alike.
CUresult answer(const std::function<void()>& body) {
  try {
    if (!has_started()) return CUDA_ERROR_NOT_INITIALIZED;
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    return static_cast<CUresult>(failure.status);
  }
}

}  // namespace

CUresult cuInit(unsigned flags) {
  return flags == 0 ? static_cast<CUresult>(start()) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

// NVRTC asks for the driver's private functions, to cache its results, and can do without.
CUresult cuGetExportTable(const void** table, const CUuuid*) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = cudaGetErrorName(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return answer([&] { *count = settings().devices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return answer([&] {
    check_device(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  return answer([&] { std::snprintf(name, room, "%s", properties_of(device).name); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return answer([&] { *uuid = properties_of(device).uuid; });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return answer([&] { *bytes = properties_of(device).totalGlobalMem; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return answer([&] { *value = attribute_of(device, static_cast<cudaDeviceAttr>(attribute)); });
}
