#include "dialects/work_kinds.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "dialects/arguments.h"
#include "dialects/gpu/patterns.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::inline dialects {
namespace {

using trace::Role;

// The first match wins in each of these tables.
constexpr auto kernel_kinds = std::to_array<WordPattern<WorkKind>>({
    {WorkKind::update, "multi_tensor_apply addcdiv lerp adam"},
    {WorkKind::layout_conversion, "nchwtonhwc nhwctonchw batched_transpose tensortransform"},
    {WorkKind::generated, "triton_"},
    {WorkKind::recurrent, "lstm gru_ rnn"},
    {WorkKind::product, "gemv splitkreduce"},
    {WorkKind::loss, "nll_loss cross_entropy"},
    {WorkKind::normalization, "layernorm layer_norm rowwisemoments gammabeta groupnorm group_norm"},
    {WorkKind::pooling, "_pool pooling"},
    {WorkKind::other, "index_ indexing scatter gather"},
    {WorkKind::random, "dropout bernoulli distribution_"},
    {WorkKind::exponential, ":exp_kernel"},
    {WorkKind::logarithm, ":log_kernel"},
    {WorkKind::copy, "direct_copy _copy_kernel catarray fillfunctor"},
});

constexpr auto operator_kinds = std::to_array<std::pair<WorkKind, std::string_view>>({
    {WorkKind::convolution,
     " mkldnn_convolution cudnn_convolution cudnn_convolution_transpose miopen_convolution "},
    {WorkKind::product, " mv addmv dot "},
    {WorkKind::recurrent,
     " mkldnn_rnn_layer mkldnn_rnn_layer_backward _cudnn_rnn _cudnn_rnn_backward miopen_rnn "},
    {WorkKind::softmax, " _softmax _safe_softmax "},
    {WorkKind::softmax_backward, " _softmax_backward_data "},
    {WorkKind::loss, " _log_softmax _log_softmax_backward_data nll_loss_backward "},
    {WorkKind::normalization,
     " native_batch_norm_backward native_layer_norm_backward native_group_norm_backward "},
    {WorkKind::pooling,
     " max_pool2d_with_indices max_pool2d_with_indices_backward avg_pool2d avg_pool2d_backward "},
    {WorkKind::update, " addcdiv lerp "},
    {WorkKind::exponential, " exp "},
    {WorkKind::logarithm, " log "},
    {WorkKind::transcendental,
     " tanh sigmoid erf sin cos log1p expm1 gelu gelu_backward silu silu_backward softplus "
     "softplus_backward mish mish_backward elu "},
    {WorkKind::random, " bernoulli normal uniform native_dropout "},
    {WorkKind::pointwise,
     " abs sgn sign rsub rsqrt reciprocal clamp clamp_min clamp_max maximum minimum masked_fill "
     "addcmul leaky_relu hardtanh hardswish hardsigmoid threshold_backward tanh_backward "
     "sigmoid_backward leaky_relu_backward hardtanh_backward hardswish_backward eq ne lt le gt ge "
     "logical_and logical_or logical_not bitwise_not tril triu "},
    {WorkKind::reduction, " linalg_vector_norm std "},
    {WorkKind::copy, " fill zero "},
});

constexpr auto slow_works = std::to_array<WordPattern<SlowWork>>({
    {SlowWork::embedding_backward,
     "embedding_dense_backward embedding_backward_feature _embedding_bag_dense_backward "
     "compute_grad_weight"},
    {SlowWork::index_backward, "indexing_backward _index_put_impl"},
    {SlowWork::scatter, "scatter_add scatter_reduce index_add indexfunc"},
    {SlowWork::selection, "aten::nonzero masked_select unique deviceselect"},
    {SlowWork::sort, "aten::sort radixsort segmentedsort bitonicsort sortkv kthvalue aten::median"},
    {SlowWork::scan, "aten::cumsum aten::cumprod tensor_kernel_scan"},
    {SlowWork::depthwise_convolution, "conv_depthwise"},
    {SlowWork::resampling_backward,
     "upsample_bilinear2d_backward upsample_bicubic2d_backward upsample_trilinear3d_backward"},
    {SlowWork::factorization, "linalg_svd linalg_eig linalg_inv linalg_qr gesvd syevj getrf"},
    {SlowWork::distances, "_cdist_ cdist_kernel cdist_backward"},
    {SlowWork::concatenation, "aten::cat catarray"},
});

// The kernel for short rows serves both, and its first flag says which.
bool is_log_softmax(std::string_view name) {
  if (holds_any(name, "logsoftmax log_softmax")) return true;
  const std::string_view arguments = after(name, "softmax_warp_").value_or("");
  return std::min(arguments.find("true"), arguments.find("(bool)1")) <
         std::min(arguments.find("false"), arguments.find("(bool)0"));
}

WorkKind kind_of_role(Role role) {
  switch (role) {
    case Role::matmul: return WorkKind::product;
    case Role::convolution: return WorkKind::convolution;
    case Role::attention: return WorkKind::fused_attention;
    case Role::normalization: return WorkKind::normalization;
    case Role::elementwise: return WorkKind::pointwise;
    case Role::reduction: return WorkKind::reduction;
    case Role::copy: return WorkKind::copy;
    default: return WorkKind::other;
  }
}

struct TensorTypes {
  bool has_float64 = false;
  bool has_narrower = false;
};

TensorTypes types_beside_float64(const trace::Catalog& catalog, trace::ArgumentsId id) {
  std::string_view names = catalog[catalog[id].dtypes];
  if (!contains(names, "f64")) return {};
  TensorTypes types;
  for (const Shape& shape : input_shapes(catalog, id)) {
    const std::string_view name = before(names, ",");
    types.has_float64 |= !shape.empty() && contains(name, "f64");
    types.has_narrower |= !shape.empty() && holds_any(name, "f32 f16 u8");
    names = after(names, ",").value_or("");
  }
  return types;
}

}  // namespace

WorkKind kind_of_kernel(std::string_view name, Role role) {
  if (role == Role::matmul || role == Role::convolution || role == Role::attention)
    return kind_of_role(role);
  const std::string lower = lower_case(name);
  if (contains(lower, "softmax")) {
    if (is_log_softmax(lower)) return WorkKind::loss;
    return contains(lower, "backward") ? WorkKind::softmax_backward : WorkKind::softmax;
  }
  return first_match(lower, kernel_kinds).value_or(kind_of_role(role));
}

WorkKind kind_of_operator(std::string_view name, Role role) {
  if (is_attention_fallback(name) || !take(name, "aten::")) return WorkKind::other;
  if (name.starts_with("_foreach_") || name.starts_with("_fused_a") || name == "_fused_sgd_")
    return WorkKind::update;
  if (name.ends_with('_')) name.remove_suffix(1);  // The form that works in place.
  const std::string word = ' ' + std::string{name} + ' ';
  for (const auto& [kind, words] : operator_kinds) {
    if (contains(words, word)) return kind;
  }
  return kind_of_role(role);
}

SlowWork slow_work_of(std::string_view name) {
  return first_match(lower_case(name), slow_works).value_or(SlowWork::none);
}

std::string_view short_kernel_name(std::string_view name) {
  constexpr std::size_t longest = 60;
  name = before(name, "<");
  name = before(after(name, "(anonymous namespace)").value_or(name), "(");
  return name.substr(name.find_last_of(": ") + 1, longest);
}

bool is_unaligned_matmul(std::string_view name, const trace::Site& kernel) {
  using trace::Precision;
  const bool is_narrow = kernel.precision == Precision::fp16 || kernel.precision == Precision::bf16;
  if (kernel.role != Role::matmul || (!is_narrow && kernel.precision != Precision::tf32))
    return false;
  const std::string_view elements = after(name, "_align").value_or("");
  return (elements.starts_with('1') && !elements.starts_with("16")) || elements.starts_with('2') ||
         (is_narrow && elements.starts_with('4'));
}

// Kernels of any type take scalars as doubles, so only the first type that is named counts, and
// only among the template's arguments.
bool is_float64_kernel(std::string_view name, const trace::Site& kernel) {
  if (kernel.precision != trace::Precision::unknown)
    return kernel.precision == trace::Precision::fp64;
  if (!contains(name, "<")) return false;
  const std::size_t at =
      std::min({name.find("<double"), name.find(", double,"), name.find("lambda(double")});
  return at < std::min({name.find("float"), name.find("Float"), name.find("alf"),
                        name.find("distribution_"), name.find("multi_tensor"), name.find(">(")});
}

bool has_float64_tensor(const trace::Catalog& catalog, trace::ArgumentsId id) {
  return types_beside_float64(catalog, id).has_float64;
}

bool mixes_float64(const trace::Catalog& catalog, trace::ArgumentsId id) {
  const TensorTypes types = types_beside_float64(catalog, id);
  return types.has_float64 && types.has_narrower;
}

bool is_builtin_operator(std::string_view name) { return name.starts_with("aten::"); }

bool may_outgrow_inputs(std::string_view operator_name) {
  return holds_any(operator_name,
                   "index embedding gather repeat upsample one_hot im2col kron _pad");
}

bool multiplies_batches(std::string_view operator_name) {
  return holds_any(operator_name, "bmm matmul einsum");
}

bool is_attention_call(std::string_view operator_name) {
  return operator_name == "aten::scaled_dot_product_attention";
}

bool is_attention_fallback(std::string_view operator_name) {
  return operator_name == "aten::_scaled_dot_product_attention_math";
}

bool changes_layout(std::string_view operator_name) { return operator_name == "aten::contiguous"; }

bool is_1d_convolution(std::string_view operator_name) {
  return operator_name == "aten::conv1d" || operator_name == "aten::conv_transpose1d";
}

bool runs_compiled_graph(std::string_view span_name) {
  return pytorch::is_compiled_region(span_name) || span_name.starts_with("CompiledFunction");
}

AttentionLibrary attention_library_of(std::string_view file, std::string_view function) {
  if (contains(file, "transformers/models/") && contains(file, "/modeling_"))
    return AttentionLibrary::hugging_face;
  return function == "multi_head_attention_forward" ? AttentionLibrary::multihead_module
                                                    : AttentionLibrary::none;
}

}  // namespace stepscope::inline dialects
