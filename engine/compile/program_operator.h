// Operators that run a program.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "engine/compile/graph.h"
#include "engine/core/dispatch.h"

namespace stepscope::engine {

// It is made for inputs of one layout, so it knows those of its outputs.
class ProgramOperator : public Operator {
 public:
  ProgramOperator(const OperatorName& name, Program program, Layouts outputs)
      : Operator{name}, program_{std::move(program)}, outputs_{std::move(outputs)} {}

  Layouts infer(LayoutSpan) const override { return outputs_; }

  std::int64_t flops(LayoutSpan, LayoutSpan outputs) const override {
    const auto computes = [](const auto& each) { return each.function != Function::copy; };
    return outputs.front().numel() * std::ranges::count_if(program_.instructions, computes);
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    backend.run_program(program_, inputs, outputs);
  }

 private:
  Program program_;
  Layouts outputs_;
};

// The derivative of a fused chain.
struct FusedDerivative {
  // It takes the gradient, the saved inputs and the saved outputs. Null if it has nothing to do.
  std::shared_ptr<const ProgramOperator> op{};
  std::vector<std::size_t> saved_inputs{};
  std::vector<std::size_t> saved_outputs{};
  // For each input, its gradient: 0 for the chain's own, then the operator's outputs, or `none`.
  std::vector<int> gradient_sources{};
};

// Its first output is the chain's result. The others are kept for the derivative.
class FusedChain final : public ProgramOperator {
 public:
  FusedChain(const OperatorName& name, Program program, Layouts outputs, FusedDerivative derivative)
      : ProgramOperator{name, std::move(program), std::move(outputs)},
        derivative_{std::move(derivative)} {}

  bool saves_input(std::size_t input, Needs) const override {
    return std::ranges::count(derivative_.saved_inputs, input) > 0;
  }
  bool saves_output(std::size_t output) const override {
    return std::ranges::count(derivative_.saved_outputs, output) > 0;
  }

  Tensors derivatives(const Derivation& at) const override {
    Tensors operands{at.gradient};
    for (const std::size_t input : derivative_.saved_inputs) operands.push_back(at.inputs[input]);
    for (const std::size_t output : derivative_.saved_outputs) {
      operands.push_back(at.outputs[output]);
    }
    Tensors sources = derivative_.op ? dispatch(derivative_.op, operands) : Tensors{};
    sources.insert(sources.begin(), at.gradient);
    Tensors gradients;
    for (const int source : derivative_.gradient_sources) {
      gradients.push_back(source == none ? Tensor{} : sources[source]);
    }
    return gradients;
  }

 private:
  FusedDerivative derivative_;
};

}  // namespace stepscope::engine
