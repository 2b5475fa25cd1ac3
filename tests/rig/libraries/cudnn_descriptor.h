// What the rig keeps of a descriptor of cuDNN's back end.
#pragma once

#include <cudnn_graph.h>

#include <algorithm>
#include <map>
#include <vector>

#include "tests/rig/libraries/refusal.h"

struct cudnnContext {  // NOLINT(readability-identifier-naming): the header names it.
  int device = 0;
  cudaStream_t stream = nullptr;
};

namespace stepscope::rig {

struct Descriptor;

struct Attribute {
  cudnnBackendAttributeType_t type = CUDNN_TYPE_BACKEND_DESCRIPTOR;
  std::vector<std::byte> bytes;
  std::vector<Descriptor> descriptors;  // Copies, in place of the bytes.
};

struct Descriptor {
  using Name = cudnnBackendAttributeName_t;

  cudnnBackendDescriptorType_t type{};
  cudnnBackendDescriptor_t real = nullptr;  // For the types that work without a driver.
  bool is_final = false;
  std::map<Name, Attribute> attributes;

  const Attribute& at(Name name) const {
    require(attributes.contains(name), CUDNN_STATUS_BAD_PARAM, "a required attribute is not set");
    return attributes.at(name);
  }

  const Descriptor& child(Name name) const { return at(name).descriptors.front(); }

  template <class Value>
  std::vector<Value> values(Name name) const {
    const std::vector<std::byte>& bytes = at(name).bytes;
    std::vector<Value> result(bytes.size() / sizeof(Value));
    std::copy_n(bytes.begin(), result.size() * sizeof(Value),
                reinterpret_cast<std::byte*>(result.data()));
    return result;
  }

  template <class Value>
  Value value(Name name) const {
    return values<Value>(name).front();
  }

  template <class Value>
  void store(Name name, cudnnBackendAttributeType_t as, const std::vector<Value>& values) {
    const auto* first = reinterpret_cast<const std::byte*>(values.data());
    attributes[name] = {.type = as, .bytes = {first, first + values.size() * sizeof(Value)}};
  }
};

// Finalises heuristics, an engine, its configuration or a plan: adds what can be read from it.
void derive_attributes(Descriptor&);

void execute(const cudnnContext&, const Descriptor& plan, const Descriptor& variant_pack);

}  // namespace stepscope::rig
