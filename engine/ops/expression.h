// Broadcasting and promotion, which all element-wise operators share.
#pragma once

#include <stepscope/ops/elementwise.hpp>

#include <array>
#include <initializer_list>
#include <optional>

#include "engine/core/operator.h"

namespace stepscope::engine {

using Operands = std::initializer_list<Operand>;

// A function with its constant operands. The operator's inputs fill the other places in order.
class Expression {
 public:
  // Appends the operands that are tensors to `inputs`.
  Expression(Function function, Operands operands, Tensors& inputs);

  Function function() const { return function_; }
  std::size_t operand_count() const { return count_; }
  const OperatorName& name() const;
  static Shape shape(LayoutSpan inputs);

  DType dtype(LayoutSpan inputs) const;
  Domain domain(LayoutSpan inputs) const;

  std::int64_t flops(const Layout& output) const {
    return function_ == Function::copy ? 0 : output.numel();
  }

  // The operands in their places, each made from an input or a constant.
  template <class Place, class Input>
  std::array<Place, 3> placed(std::span<const Input> inputs) const {
    auto next = inputs.begin();
    const auto at = [&](std::size_t place) {
      return place < count_ && !constants_[place] ? Place{*next++}
                                                  : Place{constants_[place].value_or(0)};
    };
    return {at(0), at(1), at(2)};
  }

  std::size_t place_of(std::size_t input) const;

  void run(Backend& backend, Arrays inputs, const Array& output) const;

 private:
  template <class Input>
  DType operand_dtype(std::span<const Input> inputs) const;

  Function function_;
  std::size_t count_;
  std::array<std::optional<Scalar>, 3> constants_;
};

// Throws unless a result of this shape and dtype can be written to `target`.
void check_writable(const Layout& target, const Shape& shape, DType dtype);

}  // namespace stepscope::engine
