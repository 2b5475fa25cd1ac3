#include <stepscope/nn/containers.hpp>

#include "engine/core/errors.h"

namespace stepscope::nn {

Sequential::Sequential(const Sequential& other) : Module{other} {
  for (const auto& slot : other.slots_) slots_.push_back(slot->copy());
}

Members Sequential::members() const {
  Members numbered;
  numbered.reserve(size());
  for (const auto& slot : slots_) {
    numbered.emplace_back(std::to_string(numbered.size()), slot->module());
  }
  return numbered;
}

Tensor Sequential::forward(Tensor input) const {
  for (const auto& slot : slots_) input = slot->call(input);
  return input;
}

ModuleBase& Sequential::module_at(std::size_t index) const {
  if (index >= size()) {
    engine::fail<std::out_of_range>("Sequential::at", "there is no layer {} among {}", index,
                                    size());
  }
  return slots_[index]->module();
}

void Sequential::throw_wrong_type(std::size_t index) {
  engine::fail("Sequential::at", "layer {} is of another type", index);
}

}  // namespace stepscope::nn
