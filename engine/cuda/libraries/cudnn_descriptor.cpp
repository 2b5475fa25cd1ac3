#include "engine/cuda/libraries/cudnn_descriptor.h"

#include <algorithm>
#include <array>
#include <string>

#include "engine/cuda/check.h"

namespace stepscope::engine::cuda {

void check(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  std::string reason = cudnnGetErrorString(status);
  if (detail.front() != '\0') reason.append(" (").append(detail.data()).append(")");
  throw_failure(call, reason);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t handle = nullptr;
  check(cudnnBackendCreateDescriptor(type, &handle), "cudnnBackendCreateDescriptor");
  handle_.reset(handle, cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set(Attribute name, const Descriptor& value) {
  parts_.push_back(value);
  const std::array handles{value.get()};
  return set_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<const void*>(handles.data()));
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
  return *this;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the handle points to.
bool Descriptor::try_finalize() { return cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS; }

std::vector<Descriptor> Descriptor::read_descriptors(Attribute name,
                                                     cudnnBackendDescriptorType_t type,
                                                     std::int64_t most) const {
  if (most == 0) return {};
  // cuDNN fills in descriptors that the caller has made.
  std::vector<Descriptor> descriptors;
  std::vector<cudnnBackendDescriptor_t> handles(most);
  for (cudnnBackendDescriptor_t& handle : handles) {
    Descriptor& descriptor = descriptors.emplace_back(type);
    descriptor.parts_.push_back(*this);
    handle = descriptor.get();
  }
  const std::int64_t count =
      read_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles.data()));
  descriptors.erase(descriptors.begin() + count, descriptors.end());
  return descriptors;
}

std::int64_t Descriptor::count_descriptors(Attribute name) const {
  std::int64_t count = 0;
  check(cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr),
        "cudnnBackendGetAttribute");
  return count;
}

Descriptor& Descriptor::set_raw(Attribute name, cudnnBackendAttributeType_t type,
                                std::int64_t count, const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, count, values), "cudnnBackendSetAttribute");
  return *this;
}

std::int64_t Descriptor::read_raw(Attribute name, cudnnBackendAttributeType_t type,
                                  std::int64_t most, void* values) const {
  std::int64_t count = 0;
  check(cudnnBackendGetAttribute(get(), name, type, most, &count, values),
        "cudnnBackendGetAttribute");
  return std::min(count, most);
}

}  // namespace stepscope::engine::cuda
