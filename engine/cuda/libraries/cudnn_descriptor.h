// The descriptors of cuDNN's graph API, with their attributes typed and their statuses checked.
#pragma once

#include <cudnn.h>

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace stepscope::engine::cuda {

void check(cudnnStatus_t status, std::string_view call);

template <class Value>
consteval cudnnBackendAttributeType_t attribute_type() {
  if (std::same_as<Value, std::int64_t>) return CUDNN_TYPE_INT64;
  if (std::same_as<Value, float>) return CUDNN_TYPE_FLOAT;
  if (std::same_as<Value, std::byte*>) return CUDNN_TYPE_VOID_PTR;
  if (std::same_as<Value, cudnnHandle_t>) return CUDNN_TYPE_HANDLE;
  if (std::same_as<Value, cudnnDataType_t>) return CUDNN_TYPE_DATA_TYPE;
  if (std::same_as<Value, cudnnConvolutionMode_t>) return CUDNN_TYPE_CONVOLUTION_MODE;
  if (std::same_as<Value, cudnnBackendHeurMode_t>) return CUDNN_TYPE_HEUR_MODE;
  if (std::same_as<Value, cudnnBackendNumericalNote_t>) return CUDNN_TYPE_NUMERICAL_NOTE;
  throw "no attribute has this type";
}

// Copies share the descriptor. It keeps alive those that its attributes refer to.
class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return handle_.get(); }

  Descriptor& set(Attribute name, const Descriptor& value);
  template <class Value>
  Descriptor& set(Attribute name, Value value) {
    return set_all<Value>(name, {&value, 1});
  }
  template <class Value>
  Descriptor& set_all(Attribute name, std::span<const Value> values) {
    return set_raw(name, attribute_type<Value>(), values.size(),
                   static_cast<const void*>(values.data()));
  }

  Descriptor& finalize();
  // Engines and plans are only candidates until they are finalised.
  bool try_finalize();

  template <class Value>
  std::vector<Value> read(Attribute name, std::int64_t most) const {
    std::vector<Value> values(most);
    values.resize(read_raw(name, attribute_type<Value>(), most, values.data()));
    return values;
  }
  std::vector<Descriptor> read_descriptors(Attribute name, cudnnBackendDescriptorType_t type,
                                           std::int64_t most) const;
  std::int64_t count_descriptors(Attribute name) const;

 private:
  Descriptor& set_raw(Attribute name, cudnnBackendAttributeType_t type, std::int64_t count,
                      const void* values);
  std::int64_t read_raw(Attribute name, cudnnBackendAttributeType_t type, std::int64_t most,
                        void* values) const;

  std::vector<Descriptor> parts_;  // First, so that they go last.
  std::shared_ptr<void> handle_;
};

}  // namespace stepscope::engine::cuda
