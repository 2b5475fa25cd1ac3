// An operator, defined in one place: its shape rule, cost, kernel call and derivative.
#pragma once

#include <stepscope/tensor.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "engine/backend/backend.h"
#include "engine/core/errors.h"
#include "engine/core/layout.h"
#include "engine/core/operator_scope.h"

namespace stepscope {
struct TransferOptions;
}

namespace stepscope::engine {

class Expression;
class Node;

using Tensors = std::vector<Tensor>;
using Layouts = std::vector<Layout>;
using LayoutSpan = std::span<const Layout>;

// Which of an operator's inputs need a gradient.
class Needs {
 public:
  explicit Needs(std::span<const std::shared_ptr<Node>> edges) : edges_{edges} {}
  bool operator[](std::size_t input) const { return edges_[input] != nullptr; }
  bool any_but(std::size_t input) const {
    for (std::size_t other = 0; other < edges_.size(); ++other) {
      if (other != input && edges_[other]) return true;
    }
    return false;
  }

 private:
  std::span<const std::shared_ptr<Node>> edges_;
};

// What a derivative has to work with. Inputs and outputs that were not saved are undefined.
struct Derivation {
  const Tensor& gradient;  // Of the first output; the others are by-products that have none.
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  LayoutSpan input_layouts;
  Needs needs;
};

// An instance holds the arguments that are not tensors, and never changes.
class Operator {
 public:
  explicit Operator(const OperatorName& name) : name_{name} {}
  virtual ~Operator() = default;

  const OperatorName& name() const { return name_; }
  // A view's one output lies in the memory of its input, and it runs no kernel.
  bool is_view() const { return name_.role() == STEPSCOPE_ROLE_VIEW; }

  // Checks the inputs and lays out the outputs. It sees no data.
  virtual Layouts infer(LayoutSpan inputs) const = 0;
  virtual std::int64_t flops(LayoutSpan /*inputs*/, LayoutSpan /*outputs*/) const { return 0; }
  // For the count of bytes: a target that is only written is not read.
  virtual LayoutSpan inputs_read(LayoutSpan inputs) const { return inputs; }
  // Not called if every output is empty.
  virtual void run(Backend& /*backend*/, Arrays /*inputs*/, Arrays /*outputs*/) const {}
  // What it computes, if it is element-wise and so can be fused.
  virtual const Expression* expression() const { return nullptr; }
  // Not null if it copies between devices, which no kernel can.
  virtual const TransferOptions* transfer() const { return nullptr; }

  virtual bool saves_input(std::size_t /*input*/, Needs /*needs*/) const { return false; }
  virtual bool saves_output(std::size_t /*output*/) const { return false; }
  // The gradient of one input. Autograd undoes broadcasting and promotion; undefined means zero.
  virtual Tensor derivative(const Derivation& derivation, std::size_t input) const;
  // The gradients of all inputs. Override this one instead where they share work.
  virtual Tensors derivatives(const Derivation& derivation) const;

 private:
  const OperatorName& name_;
};

// For shape rules: rejects inputs that are not all of one floating-point dtype.
void expect_one_floating_dtype(LayoutSpan inputs);

}  // namespace stepscope::engine
