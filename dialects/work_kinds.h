// What a kernel, or an operator on a CPU, computes, as finely as the rules about arithmetic need.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/model/catalog.h"

namespace stepscope::inline dialects {

enum class WorkKind : std::uint8_t {
  other,
  product,
  convolution,
  fused_attention,
  recurrent,
  softmax,
  softmax_backward,
  loss,  // A logarithmic softmax and the like.
  normalization,
  pooling,
  layout_conversion,
  update,     // Only an optimizer does this.
  generated,  // A compiler has fused it already.
  // A compiler can fuse these with their neighbours.
  pointwise,
  exponential,
  logarithm,
  transcendental,  // Any other function that costs a CPU more than its memory does.
  random,
  reduction,
  copy,  // Also casts and fills.
};

constexpr bool is_fusable(WorkKind kind) { return kind >= WorkKind::pointwise; }
constexpr bool is_transcendental(WorkKind kind) {
  return kind >= WorkKind::exponential && kind <= WorkKind::transcendental;
}

WorkKind kind_of_kernel(std::string_view name, trace::Role role);
// `other` also for one that only calls others, such as `linear`.
WorkKind kind_of_operator(std::string_view name, trace::Role role);

// Work that often runs far below what a device can do, and for a known reason.
enum class SlowWork : std::uint8_t {
  none,
  index_backward,
  embedding_backward,
  scatter,
  sort,
  selection,  // The size of its result depends on values.
  scan,
  depthwise_convolution,
  resampling_backward,
  factorization,
  distances,
  concatenation,
};

// For the name of a kernel or of an operator.
SlowWork slow_work_of(std::string_view name);

// Without its namespaces and arguments.
std::string_view short_kernel_name(std::string_view name);
// Whether its name says that it runs on tensor cores, and loads less than 16 bytes at a time.
bool is_unaligned_matmul(std::string_view name, const trace::Site& kernel);
bool is_float64_kernel(std::string_view name, const trace::Site& kernel);

// Of an operator's inputs. Python's numbers come as float64 without a shape, and do not count.
bool has_float64_tensor(const trace::Catalog& catalog, trace::ArgumentsId id);
// Whether it also has a tensor of another type, which it therefore widens.
bool mixes_float64(const trace::Catalog& catalog, trace::ArgumentsId id);

// Whether it is one of the framework's own, and no range or function of the user's.
bool is_builtin_operator(std::string_view name);
// Whether its result may be far larger than its inputs, which then do not tell its work.
bool may_outgrow_inputs(std::string_view operator_name);
bool multiplies_batches(std::string_view operator_name);
bool is_attention_call(std::string_view operator_name);
// The call of fused attention has fallen back on separate operators.
bool is_attention_fallback(std::string_view operator_name);
bool changes_layout(std::string_view operator_name);
bool is_1d_convolution(std::string_view operator_name);
// Whether the operators inside the span are those of a compiled graph.
bool runs_compiled_graph(std::string_view span_name);

// Whose attention a Python frame may be in.
enum class AttentionLibrary : std::uint8_t { none, hugging_face, multihead_module };
AttentionLibrary attention_library_of(std::string_view file, std::string_view function);

}  // namespace stepscope::inline dialects
