// Traces element-wise operators on meta tensors, and cuts programs out of what they compute.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/backend/program.h"
#include "engine/core/tracer.h"

namespace stepscope::engine {

// Whether a program, which computes in f32, gives exactly what this operator does.
bool is_fusible(const Operator& op, LayoutSpan inputs);

// Each tensor that it makes or sees made stands for a term. Terms are numbered in order.
class Formulas final : public Tracer {
 public:
  Tensor unknown(const Layout& layout) { return add({}, layout); }
  Tensor zero(const Layout& layout) { return add({.constant = 0}, layout); }

  Tensors trace(Action action, std::span<const Tensor> inputs) override;
  void enter(const Region&, std::span<const Tensor>) override {}
  void leave(std::span<const Tensor>) override {}

  // False if it has seen an operator that cannot be fused.
  bool is_complete() const { return is_complete_; }
  int size() const { return static_cast<int>(terms_.size()); }
  int term_of(const Tensor& tensor) const;
  const Tensor& tensor_of(int term) const { return terms_[term].tensor; }
  bool is_constant(int term) const { return terms_[term].constant.has_value(); }
  // Whether computing it takes longer than reading it from memory.
  bool is_costly(int term) const;
  // None for an unknown or a constant.
  std::span<const int> operands_of(int term) const;

  // For each term, whether computing `wanted` from `given` involves it.
  std::vector<bool> involved(std::span<const int> given, std::span<const int> wanted) const;
  Program program(std::span<const int> given, std::span<const int> wanted) const;

 private:
  struct Term {
    std::optional<float> constant{};
    std::optional<Program::Instruction> instruction{};  // Its operands are terms.
    Tensor tensor{};
  };

  Tensor add(Term term, const Layout& layout);

  std::vector<Term> terms_;
  bool is_complete_ = true;
};

}  // namespace stepscope::engine
