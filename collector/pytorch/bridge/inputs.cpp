#include "inputs.h"

#include <ATen/core/Tensor.h>

namespace stepscope::bridge {
namespace {

// Longer lists are an optimizer's, and would fill the trace with the same shapes.
constexpr std::size_t longest_described_list = 32;
constexpr std::size_t longest_setting = 8;

stepscope_tensor describe_tensor(const at::Tensor& tensor) {
  if (!has_plain_sizes(tensor)) return {};
  const c10::IntArrayRef sizes = tensor.sizes();
  return {sizes.data(), static_cast<std::uint32_t>(sizes.size()), dtype_of(tensor.scalar_type())};
}

// Their cost depends on more than shapes. The numbers of others, such as an index, may never
// repeat.
bool needs_settings(std::string_view name, Inputs inputs) {
  const auto mentions = [&](std::string_view word) {
    return name.find(word) != std::string_view::npos;
  };
  return inputs.size() > 6 &&
         (mentions("convolution") || mentions("attention") || mentions("attn"));
}

class InputWriter {
 public:
  // With room for all, the settings never move.
  InputWriter(Thread& thread, std::size_t count)
      : inputs_{thread.inputs}, values_{thread.settings} {
    inputs_.clear();
    values_.clear();
    values_.reserve(count * longest_setting);
  }

  void add(const stepscope_tensor& input) { inputs_.push_back(input); }

  void add_list(c10::ArrayRef<c10::IValue> tensors) {
    if (tensors.size() > longest_described_list) tensors = {};
    add({&values_.emplace_back(tensors.size()), 1, STEPSCOPE_DTYPE_LIST});
    for (const c10::IValue& tensor : tensors) add(describe_tensor(tensor.toTensor()));
  }

  void add_setting(const c10::IValue& input) {
    const std::size_t start = values_.size();
    const auto values = input.isList() ? input.toListRef() : c10::ArrayRef<c10::IValue>(&input, 1);
    for (const c10::IValue& value : values) {
      if (values_.size() - start == longest_setting) break;
      if (value.isInt()) values_.push_back(value.toInt());
      if (value.isBool()) values_.push_back(value.toBool());
    }
    const auto count = static_cast<std::uint32_t>(values_.size() - start);
    add(count > 0 ? stepscope_tensor{&values_[start], count, STEPSCOPE_DTYPE_SETTING}
                  : stepscope_tensor{});
  }

 private:
  std::vector<stepscope_tensor>& inputs_;
  std::vector<std::int64_t>& values_;
};

}  // namespace

stepscope_dtype dtype_of(c10::ScalarType type) {
  using Type = c10::ScalarType;
  switch (type) {
    case Type::Float: return STEPSCOPE_DTYPE_F32;
    case Type::BFloat16: return STEPSCOPE_DTYPE_BF16;
    case Type::Half: return STEPSCOPE_DTYPE_F16;
    case Type::Double: return STEPSCOPE_DTYPE_F64;
    case Type::Long: return STEPSCOPE_DTYPE_I64;
    case Type::Int: return STEPSCOPE_DTYPE_I32;
    case Type::Short: return STEPSCOPE_DTYPE_I16;
    case Type::Char: return STEPSCOPE_DTYPE_I8;
    case Type::Byte: return STEPSCOPE_DTYPE_U8;
    case Type::Bool: return STEPSCOPE_DTYPE_BOOL;
    case Type::ComplexFloat: return STEPSCOPE_DTYPE_C64;
    case Type::ComplexDouble: return STEPSCOPE_DTYPE_C128;
    default: return c10::isFloat8Type(type) ? STEPSCOPE_DTYPE_F8 : STEPSCOPE_DTYPE_UNKNOWN;
  }
}

bool has_plain_sizes(const at::Tensor& tensor) {
  return tensor.defined() && !tensor.is_nested() &&
         !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
}

void describe_inputs(std::string_view name, Inputs inputs, Thread& thread) {
  InputWriter writer{thread, inputs.size()};
  const bool keeps_settings = needs_settings(name, inputs);
  for (const c10::IValue& input : inputs) {
    if (input.isTensor()) {
      writer.add(describe_tensor(input.toTensor()));
    } else if (is_tensor_list(input)) {
      writer.add_list(input.toListRef());
    } else if (keeps_settings) {
      writer.add_setting(input);
    } else {
      writer.add({});
    }
  }
}

bool needs_gradient(Inputs inputs) {
  bool does = false;
  for_each_tensor(inputs, [&](const c10::TensorImpl& tensor) { does |= tensor.requires_grad(); });
  return does;
}

std::int64_t bytes_of_first(Inputs inputs) {
  if (inputs.empty() || !inputs[0].isTensor() || !has_plain_sizes(inputs[0].toTensor())) return -1;
  return inputs[0].toTensor().numel() * inputs[0].toTensor().element_size();
}

}  // namespace stepscope::bridge
