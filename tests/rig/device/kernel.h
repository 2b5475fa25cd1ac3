// What device code needs from the rig when it is compiled as C++.
#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#pragma GCC visibility push(default)

// One device thread runs at a time, so these are plain variables.
// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;
// NOLINTEND(readability-identifier-naming)

namespace stepscope::rig {

constexpr int warp_size = 32;

// What the lanes that met at a warp's call brought to it.
struct Meeting {
  const std::uint64_t* values;  // By lane.
  unsigned lanes;
  int own_lane;
};

Meeting meet_warp(unsigned mask, std::uint64_t value);
// Gives the number of threads whose vote is true. The line tells barriers apart.
int meet_block(int line, bool vote);
[[noreturn]] void trap();

struct Parameter {
  std::size_t bytes;
  void (*clear_padding)(void* value);
};

// nvcc tells the runtime how to call each kernel. Here its type does.
struct Signature {
  void (*call)(const void* kernel, void* const* arguments);
  const Parameter* parameters;
  std::size_t parameter_count;
};

void register_kernel(const void* kernel, const Signature& signature);

template <class T>
void clear_padding([[maybe_unused]] void* value) {
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(static_cast<T*>(value));
#endif
}

template <class... Parameters>
const void* registered(void (*kernel)(Parameters...)) {
  static constexpr Parameter parameters[]{{sizeof(Parameters), clear_padding<Parameters>}..., {}};
  const auto call = [](const void* address, void* const* arguments) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(address))(
          *static_cast<Parameters*>(arguments[Index])...);
    }(std::index_sequence_for<Parameters...>{});
  };
  const auto* address = reinterpret_cast<const void*>(kernel);
  register_kernel(address, {call, parameters, sizeof...(Parameters)});
  return address;
}

}  // namespace stepscope::rig

#pragma GCC visibility pop
