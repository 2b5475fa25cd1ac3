#include "dialects/pytorch/names.h"

#include <array>
#include <utility>

#include "base/parse_number.h"

namespace stepscope::inline dialects::pytorch {
namespace {

using trace::Role;

constexpr auto roles_by_prefix = std::to_array<std::pair<std::string_view, Role>>({
    {"Optimizer.step#", Role::optimizer_step},
    {"Optimizer.zero_grad#", Role::zero_grad},
    {"enumerate(DataLoader)#_SingleProcess", Role::loader_work},
    {"enumerate(DataLoader)#", Role::loader_wait},
    {"nccl:", Role::collective},
    {"gloo:", Role::collective},
    {"mpi:", Role::collective},
    {"_c10d_functional::wait_tensor", Role::collective_wait},
    {"aten::_scaled_dot_product_", Role::attention},
});

// The operators that do the work, not those such as `linear` that only choose one of them.
constexpr auto roles_of_operators = std::to_array<std::pair<Role, std::string_view>>({
    {Role::matmul, " mm addmm bmm baddbmm addbmm _addmm_activation _scaled_mm _int_mm "},
    {Role::convolution, " convolution convolution_backward "},
    {Role::normalization,
     " native_batch_norm cudnn_batch_norm miopen_batch_norm native_layer_norm native_group_norm "},
    {Role::reduction, " sum mean max min amax argmax var norm _softmax _log_softmax "},
    {Role::indexing, " index select index_select gather scatter index_put embedding "},
    {Role::copy, " copy cat "},
    {Role::fill, " fill zero normal uniform random bernoulli "},
    {Role::view, " view as_strided t transpose permute expand squeeze unsqueeze slice detach "},
    {Role::elementwise, " add sub mul div neg pow sqrt exp log tanh sigmoid relu gelu silu where "},
});

constexpr auto dtypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"float", "f32"},
    {"double", "f64"},
    {"c10::Half", "f16"},
    {"c10::BFloat16", "bf16"},
    {"long int", "i64"},
    {"long", "i64"},
    {"long long", "i64"},
    {"__int64", "i64"},
    {"int", "i32"},
    {"short int", "i16"},
    {"signed char", "i8"},
    {"unsigned char", "u8"},
});

// By c10::DeviceType.
constexpr auto device_types = std::to_array<std::string_view>(
    {"cpu",  "cuda", "mkldnn", "opengl", "opencl", "ideep", "hip",
     "fpga", "maia", "xla",    "vulkan", "metal",  "xpu",   "mps",
     "meta", "hpu",  "ve",     "lazy",   "ipu",    "mtia",  "privateuseone"});

}  // namespace

Role role_of(std::string_view name) {
  for (const auto& [prefix, role] : roles_by_prefix) {
    if (name.starts_with(prefix)) return role;
  }
  if (name == "entire_frame_compile" || name.ends_with(" (dynamo_timed)")) return Role::compile;
  constexpr std::string_view aten = "aten::";
  if (!name.starts_with(aten)) return Role::none;
  name.remove_prefix(aten.size());
  if (name.ends_with('_')) name.remove_suffix(1);  // The form that works in place.
  const std::string word = ' ' + std::string{name} + ' ';
  for (const auto& [role, words] : roles_of_operators) {
    if (words.find(word) != std::string_view::npos) return role;
  }
  return Role::none;
}

bool is_backward(std::string_view name) {
  return name.starts_with("autograd::engine::evaluate_function") ||
         name == "torch::autograd::AccumulateGrad";
}

bool is_loader_start(std::string_view name) { return name == "DataLoader start"; }

bool may_export_values(std::string_view name) { return name == "aten::resolve_conj"; }

std::optional<std::int64_t> step_number(std::string_view name) {
  constexpr std::string_view prefix = "ProfilerStep#";
  if (!name.starts_with(prefix)) return std::nullopt;
  return parse_number<std::int64_t>(name.substr(prefix.size()));
}

std::string dtype_name(std::string_view type) {
  for (const auto& [theirs, ours] : dtypes) {
    if (type == theirs) return std::string{ours};
  }
  return std::string{type};
}

std::string_view device_type_name(std::int64_t number) {
  return number >= 0 && number < std::ssize(device_types) ? device_types[number] : "";
}

}  // namespace stepscope::inline dialects::pytorch
