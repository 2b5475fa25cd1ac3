#include "engine/ops/expression.h"

namespace stepscope::engine {
namespace {

enum class Result : std::uint8_t { promoted, boolean, real };

struct FunctionTraits {
  OperatorName name;
  Result result;
};

const FunctionTraits& traits_of(Function function) {
#define STEPSCOPE_EXACT(name, formula) {{#name, STEPSCOPE_ROLE_ELEMENTWISE}, Result::promoted},
#define STEPSCOPE_PREDICATE(name, formula) {{#name, STEPSCOPE_ROLE_ELEMENTWISE}, Result::boolean},
#define STEPSCOPE_REAL(name, formula) {{#name, STEPSCOPE_ROLE_ELEMENTWISE}, Result::real},
  // clang-format off
  static const FunctionTraits traits[] = {
      STEPSCOPE_EXACT_FUNCTIONS(STEPSCOPE_EXACT)
      STEPSCOPE_PREDICATES(STEPSCOPE_PREDICATE)
      STEPSCOPE_REAL_FUNCTIONS(STEPSCOPE_REAL)};
  // clang-format on
  return traits[static_cast<std::size_t>(function)];
}

int kind_of(DType dtype) { return is_floating(dtype) ? 2 : int{dtype != DType::boolean}; }

// A weaker operand changes the dtype only if it is of a higher kind: bool, integer, real.
DType dominant(DType strong, DType weak) { return kind_of(weak) > kind_of(strong) ? weak : strong; }

}  // namespace

Expression::Expression(Function function, Operands operands, Tensors& inputs)
    : function_{function}, count_{operands.size()} {
  std::size_t place = 0;
  for (const Operand& operand : operands) {
    if (operand.tensor()) {
      inputs.push_back(*operand.tensor());
    } else {
      constants_[place] = operand.number();
    }
    ++place;
  }
}

const OperatorName& Expression::name() const { return traits_of(function_).name; }

Shape Expression::shape(LayoutSpan inputs) {
  Shape shape;
  for (const Layout& input : inputs) {
    const std::optional<Shape> joined = broadcast_shapes(shape, input.shape);
    if (!joined) reject("shapes {} and {} do not broadcast", shape, input.shape);
    shape = *joined;
  }
  return shape;
}

// Tensors with dimensions outrank those without, which outrank numbers.
template <class Input>
DType Expression::operand_dtype(std::span<const Input> inputs) const {
  DType sized = DType::boolean;
  DType unsized = DType::boolean;
  for (const Layout& input : inputs) {
    DType& group = input.rank() > 0 ? sized : unsized;
    group = promote_types(group, input.dtype);
  }
  DType dtype = dominant(sized, unsized);
  for (const std::optional<Scalar>& constant : constants_) {
    if (constant) dtype = dominant(dtype, constant->dtype());
  }
  const bool needs_reals = traits_of(function_).result == Result::real;
  return needs_reals ? dominant(dtype, DType::f32) : dtype;
}

DType Expression::dtype(LayoutSpan inputs) const {
  if (traits_of(function_).result == Result::boolean) return DType::boolean;
  const DType dtype = operand_dtype(inputs);
  if (dtype == DType::boolean && (function_ == Function::sub || function_ == Function::neg)) {
    reject("bools cannot be negative; use logical_not or ne");
  }
  return dtype;
}

Domain Expression::domain(LayoutSpan inputs) const { return domain_of(operand_dtype(inputs)); }

std::size_t Expression::place_of(std::size_t input) const {
  std::size_t place = 0;
  while (constants_[place] || input-- > 0) ++place;
  return place;
}

void Expression::run(Backend& backend, Arrays inputs, const Array& output) const {
  const std::array<Source, 3> sources = placed<Source>(inputs);
  backend.map(function_, domain_of(operand_dtype(inputs)), std::span{sources}.first(count_),
              output);
}

void check_writable(const Layout& target, const Shape& shape, DType dtype) {
  if (broadcast_shapes(target.shape, shape) != target.shape) {
    reject("shape {} does not broadcast to the target's {}", shape, target.shape);
  }
  if (kind_of(dtype) > kind_of(target.dtype)) {
    reject("the result is {}, which the target {}{} cannot hold", dtype, target.dtype,
           target.shape);
  }
}

}  // namespace stepscope::engine
