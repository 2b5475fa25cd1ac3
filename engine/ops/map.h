// Makes an operator of an element-wise function.
#pragma once

#include <stepscope/ops/elementwise.hpp>

#include <array>
#include <optional>

#include "engine/ops/expression.h"

namespace stepscope::engine {

// What the derivative of an element-wise operator has to work with.
struct Point {
  const Tensor& gradient;
  Operand a;
  Operand b;
  Operand c;
  const Tensor& output;
};

enum class Saves : std::uint8_t {
  nothing,
  operands,
  first_operand,
  other_operands,  // No operand's gradient reads that operand itself.
  output,
  everything,
};

// An element-wise operator: its function, and a derivative for each operand that has one.
struct MapRule {
  using Derivative = Tensor (*)(const Point&);

  Function function;
  Saves saves = Saves::nothing;
  std::array<Derivative, 3> derivatives{};
};

// `name` replaces the function's own, and `dtype` the promoted one.
struct MapOptions {
  const OperatorName* name = nullptr;
  std::optional<DType> dtype{};
  bool row_major = false;  // Otherwise the result is laid out as the operands are.
};

Tensor map(const MapRule& rule, Operands operands, const MapOptions& options = {});

// For derivatives: a function that is not differentiated itself.
inline Tensor evaluate(Function function, Operands operands) { return map({function}, operands); }

// Writes a function of the operands over `target`, and leaves the graph alone.
stepscope_origin map_into(const OperatorName& name, const Tensor& target, Function function,
                          Operands operands);

// A number for a tensor of `dtype` to hold. Integers do not pass through f32, which would round
// them.
inline Scalar filler_for(DType dtype, Scalar value) {
  return dtype == DType::i64 || dtype == DType::u8 ? Scalar{value.integer()} : value;
}

}  // namespace stepscope::engine
