#include "engine/compile/formulas.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "engine/backend/registry.h"
#include "engine/core/tensor_impl.h"
#include "engine/ops/expression.h"

namespace stepscope::engine {

bool is_fusible(const Operator& op, LayoutSpan inputs) {
  const Expression* const expression = op.expression();
  if (!expression || inputs.empty()) return false;
  const DType result = op.infer(inputs).front().dtype;
  if (!is_floating(result) && result != DType::boolean) return false;
  const auto is_mask = [](const Layout& input) { return input.dtype == DType::boolean; };
  return expression->domain(inputs) == Domain::real || expression->function() == Function::copy ||
         (expression->dtype(inputs) == DType::boolean && std::ranges::all_of(inputs, is_mask));
}

Tensors Formulas::trace(Action action, std::span<const Tensor> inputs) {
  Tensors outputs = Tracer::trace(action, inputs);
  Layouts layouts;
  for (const Tensor& input : inputs) layouts.push_back(layout_of(input));
  is_complete_ = is_complete_ && action.op && is_fusible(*action.op, layouts);
  if (!is_complete_) return outputs;

  const Expression& expression = *action.op->expression();
  const std::array operands = expression.placed<Operand>(inputs);
  Program::Instruction instruction{expression.function(), {}, outputs.front().dtype()};
  for (std::size_t place = 0; place < operands.size(); ++place) {
    if (place >= expression.operand_count()) {
      instruction.operands[place] = instruction.operands.front();
    } else if (const Tensor* const tensor = operands[place].tensor()) {
      instruction.operands[place] = term_of(*tensor);
    } else {
      instruction.operands[place] = size();
      terms_.push_back({.constant = static_cast<float>(operands[place].number().real())});
    }
  }
  terms_.push_back({.instruction = instruction, .tensor = outputs.front()});
  return outputs;
}

Tensor Formulas::add(Term term, const Layout& layout) {
  term.tensor = make_tensor(std::make_shared<Storage>(allocator_for(Device::meta()), 0), layout);
  return terms_.emplace_back(std::move(term)).tensor;
}

int Formulas::term_of(const Tensor& tensor) const {
  const auto stands_for_it = [&](const Term& term) { return term.tensor.is_same(tensor); };
  return static_cast<int>(std::ranges::find_if(terms_, stands_for_it) - terms_.begin());
}

bool Formulas::is_costly(int term) const {
  using enum Function;
  constexpr std::array costly{pow, exp,  log,     log1p, sin,  cos,
                              erf, tanh, sigmoid, gelu,  silu, softplus};
  const auto& instruction = terms_[term].instruction;
  return instruction && std::ranges::count(costly, instruction->function) > 0;
}

std::span<const int> Formulas::operands_of(int term) const {
  if (!terms_[term].instruction) return {};
  return terms_[term].instruction->operands;
}

std::vector<bool> Formulas::involved(std::span<const int> given,
                                     std::span<const int> wanted) const {
  std::vector<bool> is_involved(terms_.size());
  for (const int term : wanted) is_involved[term] = true;
  for (int term = size() - 1; term >= 0; --term) {
    if (!is_involved[term] || std::ranges::count(given, term) > 0) continue;
    for (const int operand : operands_of(term)) is_involved[operand] = true;
  }
  return is_involved;
}

Program Formulas::program(std::span<const int> given, std::span<const int> wanted) const {
  std::vector<bool> is_pending = involved(given, wanted);
  std::vector<int> value_of(terms_.size());
  Program program;
  for (const int term : given) {
    value_of[term] = program.input_count++;
    is_pending[term] = false;
  }
  for (int term = 0; term < size(); ++term) {
    if (!is_pending[term] || !is_constant(term)) continue;
    const float constant = *terms_[term].constant;
    const auto bits_of = [](float value) { return std::bit_cast<std::uint32_t>(value); };
    const auto known = std::ranges::find(program.constants, bits_of(constant), bits_of);
    value_of[term] = program.input_count + static_cast<int>(known - program.constants.begin());
    if (known == program.constants.end()) program.constants.push_back(constant);
  }
  for (int term = 0; term < size(); ++term) {
    if (!is_pending[term] || is_constant(term)) continue;
    Program::Instruction instruction = terms_[term].instruction.value();
    for (int& operand : instruction.operands) operand = value_of[operand];
    value_of[term] = program.value_count();
    program.instructions.push_back(instruction);
  }
  for (const int term : wanted) program.outputs.push_back(value_of[term]);
  return program;
}

}  // namespace stepscope::engine
