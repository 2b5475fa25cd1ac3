#include "engine/ops/map.h"

#include <algorithm>
#include <utility>

#include "engine/core/dispatch.h"
#include "engine/core/tracer.h"

namespace stepscope::engine {
namespace {

class Map final : public Operator {
 public:
  Map(const MapRule& rule, const Expression& expression, const MapOptions& options)
      : Operator{options.name ? *options.name : expression.name()},
        rule_{rule},
        expression_{expression},
        options_{options} {}

  Layouts infer(LayoutSpan inputs) const override {
    const Shape shape = Expression::shape(inputs);
    const DType dtype = options_.dtype.value_or(expression_.dtype(inputs));
    // Following an operand's order in memory keeps channels-last images that way.
    const auto model = std::ranges::find_if(inputs, [&](const Layout& input) {
      return input.shape == shape && !input.repeats_elements();
    });
    if (options_.row_major || model == inputs.end()) return {Layout::contiguous(dtype, shape)};
    return {Layout::ordered(dtype, shape, model->memory_order())};
  }

  std::int64_t flops(LayoutSpan, LayoutSpan outputs) const override {
    return expression_.flops(outputs.front());
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    expression_.run(backend, inputs, outputs.front());
  }

  const Expression* expression() const override { return &expression_; }

  bool saves_input(std::size_t input, Needs needs) const override {
    if (rule_.saves == Saves::first_operand) return input == 0;
    if (rule_.saves == Saves::other_operands) return needs.any_but(input);
    return rule_.saves == Saves::operands || rule_.saves == Saves::everything;
  }

  bool saves_output(std::size_t) const override {
    return rule_.saves == Saves::output || rule_.saves == Saves::everything;
  }

  Tensor derivative(const Derivation& at, std::size_t input) const override {
    const MapRule::Derivative formula = rule_.derivatives[expression_.place_of(input)];
    if (!formula) return {};
    const auto [a, b, c] = expression_.placed<Operand>(at.inputs);
    return formula({at.gradient, a, b, c, at.outputs.front()});
  }

 private:
  MapRule rule_;
  Expression expression_;
  MapOptions options_;
};

// The first input is the target, and the rest are the operands.
class MapInto final : public Operator {
 public:
  MapInto(const OperatorName& name, const Expression& expression, bool converts)
      : Operator{name}, expression_{expression}, converts_{converts} {}

  Layouts infer(LayoutSpan inputs) const override {
    const Layout& target = inputs.front();
    check_writable(target, Expression::shape(inputs.subspan(1)),
                   converts_ ? target.dtype : expression_.dtype(inputs.subspan(1)));
    return {target};
  }

  std::int64_t flops(LayoutSpan, LayoutSpan outputs) const override {
    return expression_.flops(outputs.front());
  }

  LayoutSpan inputs_read(LayoutSpan inputs) const override { return inputs.subspan(1); }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    expression_.run(backend, inputs.subspan(1), outputs.front());
  }

 private:
  Expression expression_;
  bool converts_;
};

}  // namespace

Tensor map(const MapRule& rule, Operands operands, const MapOptions& options) {
  Tensors inputs;
  inputs.reserve(operands.size());
  const Expression expression{rule.function, operands, inputs};
  return std::move(dispatch(std::make_shared<Map>(rule, expression, options), inputs).front());
}

stepscope_origin map_into(const OperatorName& name, const Tensor& target, Function function,
                          Operands operands) {
  Tensors inputs{target};
  const Expression expression{function, operands, inputs};
  const MapInto op{name, expression, function == Function::copy};
  if (!active_tracer) return dispatch_in_place(op, inputs);
  const auto run = [op](std::span<const Tensor> tensors) {
    dispatch_in_place(op, tensors);
    return Tensors{};
  };
  active_tracer->trace({.run = run, .writes_first_input = true}, inputs);
  return {};
}

}  // namespace stepscope::engine
