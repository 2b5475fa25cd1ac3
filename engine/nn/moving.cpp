// Moves a module to another device.
#include <stepscope/nn/module.hpp>
#include <stepscope/ops/elementwise.hpp>

#include <unordered_map>
#include <vector>

#include "engine/core/tensor_impl.h"
#include "engine/core/tracer.h"

namespace stepscope::nn {
namespace {

// Copies each storage once and whole, so that tensors which shared memory still do.
class Mover {
 public:
  explicit Mover(Device device) : device_{device} {}

  Tensor moved(const Tensor& tensor) {
    if (!tensor.defined()) return {};
    const std::shared_ptr<engine::Storage>& storage = tensor.impl().storage;
    std::shared_ptr<engine::Storage>& copy = copies_[storage.get()];
    if (!copy) {
      const MemoryRoleScope role{storage->role()};
      const auto all_bytes = engine::Layout::contiguous(DType::u8, {storage->bytes()});
      copy = to(engine::make_tensor(storage, all_bytes), device_).impl().storage;
    }
    return engine::make_tensor(copy, engine::layout_of(tensor));
  }

 private:
  Device device_;
  std::unordered_map<const engine::Storage*, std::shared_ptr<engine::Storage>> copies_;
};

struct Move {
  Tensor handle;
  Tensor values;
  Tensor gradient;
  Tensor pruning_mask;
};

void plan_moves(const ModuleBase& module, Device device, Mover& mover, std::vector<Move>& moves) {
  for (const Member& member : module.members()) {
    if (member.module != nullptr) {
      plan_moves(*member.module, device, mover, moves);
      continue;
    }
    const Tensor& tensor = member.parameter != nullptr ? *member.parameter : *member.buffer;
    if (!tensor.defined() || tensor.device() == device) continue;
    moves.push_back({tensor, mover.moved(tensor), mover.moved(tensor.grad()),
                     mover.moved(tensor.impl().pruning_mask)});
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-make-member-function-const): it writes through the tensors' handles.
void ModuleBase::move_to(Device device) {
  static const engine::OperatorName name{"move_to"};
  const engine::OperatorScope names_errors{name};
  engine::graph_break(name.text());
  // All is copied before anything changes, so a device without room leaves the module as it was.
  Mover mover{device};
  std::vector<Move> moves;
  plan_moves(*this, device, mover, moves);
  for (const Move& move : moves) {
    move.handle.set_data(move.values);
    move.handle.set_grad(move.gradient);
    move.handle.impl().pruning_mask = move.pruning_mask;
  }
}

}  // namespace stepscope::nn
