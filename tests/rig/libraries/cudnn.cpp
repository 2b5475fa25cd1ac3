// The calls of cuDNN's back end. The real library checks tensors, convolutions, operations, graphs
// and variant packs; engines and plans need a GPU, so they are the rig's.
#include <algorithm>
#include <memory>

#include "tests/rig/libraries/cudnn_descriptor.h"
#include "tests/rig/libraries/real_library.h"

namespace stepscope::rig {
namespace {

constexpr cudnnStatus_t bad = CUDNN_STATUS_BAD_PARAM;

// An attribute that can be set on one of the rig's own descriptors. Each takes one element.
struct Setting {
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  cudnnBackendDescriptorType_t child;
};

constexpr auto settings = std::to_array<Setting>({
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE},
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
     CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR},
    {CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64},
    {CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_OPERATION_GRAPH,
     CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR},
    {CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
     CUDNN_BACKEND_ENGINE_DESCRIPTOR},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
     CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR},
});

std::int64_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN || type == CUDNN_TYPE_CHAR) return 1;
  const bool is_wide = type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_INT64 ||
                       type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR;
  return is_wide ? 8 : 4;
}

void pass_on(cudnnStatus_t status) { require(status == CUDNN_STATUS_SUCCESS, status, nullptr); }

Descriptor& unwrap(cudnnBackendDescriptor_t descriptor) {
  require(descriptor, CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "a descriptor is null");
  return *static_cast<Descriptor*>(descriptor);
}

const Descriptor& unwrap_final(cudnnBackendDescriptor_t descriptor) {
  require(unwrap(descriptor).is_final, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
          "a descriptor is not finalised");
  return unwrap(descriptor);
}

Attribute copy_of(cudnnBackendAttributeType_t type, std::int64_t count, const void* elements) {
  require(elements && count > 0, bad, "there are no elements");
  Attribute attribute{.type = type};
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    const auto* descriptors = static_cast<const cudnnBackendDescriptor_t*>(elements);
    for (std::int64_t i = 0; i < count; ++i) {
      attribute.descriptors.push_back(unwrap_final(descriptors[i]));
    }
  } else {
    const auto* first = static_cast<const std::byte*>(elements);
    attribute.bytes.assign(first, first + count * size_of(type));
  }
  return attribute;
}

void check_setting(const Descriptor& owner, Descriptor::Name name, const Attribute& attribute,
                   std::int64_t count) {
  const auto* setting = std::ranges::find(settings, name, &Setting::name);
  require(setting != settings.end() && setting->owner == owner.type, bad,
          "the rig cannot set that attribute on this descriptor");
  require(attribute.type == setting->type && count == 1, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
          "the attribute has another type or count");
  require(attribute.descriptors.empty() || attribute.descriptors[0].type == setting->child,
          CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE, "the attribute takes another type of descriptor");
}

void set_real(const Descriptor& owner, Descriptor::Name name, const Attribute& attribute,
              std::int64_t count) {
  // The real library would look inside the rig's handle.
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE && attribute.type == CUDNN_TYPE_HANDLE) return;
  std::vector<cudnnBackendDescriptor_t> children(attribute.descriptors.size());
  std::ranges::transform(attribute.descriptors, children.begin(), &Descriptor::real);
  const void* elements = attribute.bytes.data();
  if (!children.empty()) elements = static_cast<const void*>(children.data());
  pass_on(
      STEPSCOPE_REAL(cudnnBackendSetAttribute)(owner.real, name, attribute.type, count, elements));
}

// Descriptors are returned in ones that the caller has created.
std::int64_t copy_out(const Attribute& attribute, std::int64_t requested, void* elements) {
  const bool has_descriptors = attribute.type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const std::int64_t available = has_descriptors
                                     ? std::ssize(attribute.descriptors)
                                     : std::ssize(attribute.bytes) / size_of(attribute.type);
  if (requested == 0) return available;
  require(elements && requested > 0, bad, "there is no room for the elements");
  const std::int64_t count = std::min(requested, available);
  if (!has_descriptors) {
    std::copy_n(attribute.bytes.begin(), count * size_of(attribute.type),
                static_cast<std::byte*>(elements));
    return count;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    Descriptor& target = unwrap(static_cast<cudnnBackendDescriptor_t*>(elements)[i]);
    require(target.type == attribute.descriptors[i].type && !target.real,
            CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE, "the result needs another type of descriptor");
    target = attribute.descriptors[i];
  }
  return count;
}

}  // namespace
}  // namespace stepscope::rig

using namespace stepscope::rig;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    require(handle, bad, "the result is null");
    *handle = new cudnnContext{.device = current_device(CUDNN_STATUS_NOT_INITIALIZED)};
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  if (!handle) return bad;
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t* stream) {
  if (!handle || !stream) return bad;
  *stream = handle->stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    require(descriptor, bad, "the result is null");
    cudnnBackendDescriptor_t real = nullptr;
    if (std::ranges::find(settings, type, &Setting::owner) == settings.end()) {
      pass_on(STEPSCOPE_REAL(cudnnBackendCreateDescriptor)(type, &real));
    }
    *descriptor = new Descriptor{.type = type, .real = real};
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  const std::unique_ptr<Descriptor> owned{static_cast<Descriptor*>(descriptor)};
  if (!owned || !owned->real) return CUDNN_STATUS_SUCCESS;
  return STEPSCOPE_REAL(cudnnBackendDestroyDescriptor)(owned->real);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* elements) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    Descriptor& owner = unwrap(descriptor);
    require(!owner.is_final, CUDNN_STATUS_NOT_INITIALIZED, "the descriptor is finalised");
    Attribute attribute = copy_of(type, count, elements);
    (owner.real ? set_real : check_setting)(owner, name, attribute, count);
    owner.attributes[name] = std::move(attribute);
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    Descriptor& owner = unwrap(descriptor);
    require(!owner.is_final, bad, "the descriptor is already finalised");
    if (owner.real) pass_on(STEPSCOPE_REAL(cudnnBackendFinalize)(owner.real));
    derive_attributes(owner);
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t requested,
                                       int64_t* count, void* elements) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    const Attribute& attribute = unwrap_final(descriptor).at(name);
    require(attribute.type == type, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
            "the attribute has another type");
    const std::int64_t copied = copy_out(attribute, requested, elements);
    if (count) *count = copied;
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t variant_pack) {
  return status_of<cudnnStatus_t>(__func__, [&] {
    require(handle, bad, "there is no handle");
    execute(*handle, unwrap_final(plan), unwrap_final(variant_pack));
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
