// The closed sets of words that a trace uses, with the spellings that files and reports carry.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stepscope::trace {

// What sort of event a site names.
enum class Kind : std::uint8_t {
  // On a host thread.
  range,
  op,
  backward,
  module,
  frame,
  runtime,
  mark,
  overhead,
  // On a GPU stream.
  kernel,
  memcpy,
  memset,
  graph,
  gpu_sync,
  gpu_range,
};

// An operator or a named range: what a user thinks of as the host's work.
constexpr bool is_operation(Kind kind) { return kind <= Kind::backward; }

constexpr bool is_on_gpu(Kind kind) { return kind >= Kind::kernel; }

// What keeps a GPU busy. Syncs and ranges do not.
constexpr bool is_gpu_work(Kind kind) { return kind >= Kind::kernel && kind <= Kind::graph; }

// What an event means, whichever framework or vendor named it.
enum class Role : std::uint8_t {
  none,
  matmul,
  convolution,
  attention,
  normalization,
  elementwise,
  reduction,
  indexing,
  copy,
  fill,
  view,
  backward_pass,
  optimizer_step,
  zero_grad,
  loader_wait,
  loader_work,
  compile,
  collective,
  collective_wait,
  garbage_collection,
  checkpoint,
  evaluation,
  launch,
  sync,
  device_allocation,
};

// The arithmetic of a matmul, convolution or attention kernel. `fp32` is without tensor cores.
enum class Precision : std::uint8_t { unknown, fp64, fp32, tf32, fp16, bf16, fp8, int8 };

// Files store categories and actions as numbers, so these two only ever grow at the end.
enum class Category : std::uint8_t {
  parameter,
  optimizer_state,
  input,
  temporary,
  activation,
  gradient,
  autograd_detail,
  unknown,
};

enum class MemoryAction : std::uint8_t {
  allocate,
  free,
  recategorize,
  preexisting,
  reserve,
  out_of_memory,  // A request that failed. Its bytes count in no total.
};

// Where a source's memory categories come from.
enum class Provenance : std::uint8_t { none, declared, inferred };

enum class CompileAction : std::uint8_t {
  compile,
  recompile,
  limit_hit,
  graph_break,
  device_copy,
  eager_fallback,
};

enum class GuardKind : std::uint8_t {
  other,
  shape,
  dtype,
  device,
  layout,
  value,
  identity,
  grad_mode,
  global_state,
};

// What a thread was doing when its stack was read.
enum class ThreadState : std::uint8_t {
  unknown,
  running,
  waiting_for_core,
  waiting_for_gil,
  waiting_for_storage,
  sleeping,  // For anything else: a lock, a socket, a timer.
};

template <class Enum>
struct Spellings;

template <>
struct Spellings<Kind> {
  static constexpr std::array names{"range",   "operator", "backward", "module",   "frame",
                                    "runtime", "mark",     "overhead", "kernel",   "memcpy",
                                    "memset",  "graph",    "gpu_sync", "gpu_range"};
};

template <>
struct Spellings<Role> {
  static constexpr std::array names{"",
                                    "matmul",
                                    "convolution",
                                    "attention",
                                    "normalization",
                                    "elementwise",
                                    "reduction",
                                    "indexing",
                                    "copy",
                                    "fill",
                                    "view",
                                    "backward_pass",
                                    "optimizer_step",
                                    "zero_grad",
                                    "loader_wait",
                                    "loader_work",
                                    "compile",
                                    "collective",
                                    "collective_wait",
                                    "garbage_collection",
                                    "checkpoint",
                                    "evaluation",
                                    "launch",
                                    "sync",
                                    "device_allocation"};
};

template <>
struct Spellings<Precision> {
  static constexpr std::array names{"", "fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8"};
};

template <>
struct Spellings<Category> {
  static constexpr std::array names{"parameter",  "optimizer_state", "input",           "temporary",
                                    "activation", "gradient",        "autograd_detail", "unknown"};
};

template <>
struct Spellings<MemoryAction> {
  static constexpr std::array names{"allocate",    "free",    "recategorize",
                                    "preexisting", "reserve", "out-of-memory"};
};

template <>
struct Spellings<Provenance> {
  static constexpr std::array names{"", "declared", "inferred"};
};

template <>
struct Spellings<CompileAction> {
  static constexpr std::array names{"compile",     "recompile",   "limit-hit",
                                    "graph-break", "device-copy", "eager-fallback"};
};

template <>
struct Spellings<GuardKind> {
  static constexpr std::array names{"other", "shape",    "dtype",     "device",      "layout",
                                    "value", "identity", "grad-mode", "global-state"};
};

template <>
struct Spellings<ThreadState> {
  static constexpr std::array names{
      "", "running", "waiting_for_core", "waiting_for_gil", "waiting_for_storage", "sleeping"};
};

template <class Enum>
constexpr std::size_t count_of = Spellings<Enum>::names.size();

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return Spellings<Enum>::names.at(static_cast<std::size_t>(value));
}

template <class Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  for (std::size_t index = 0; index < count_of<Enum>; ++index) {
    if (name == Spellings<Enum>::names[index]) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

}  // namespace stepscope::trace
