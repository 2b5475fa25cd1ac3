#include "engine/distributed/collectives.h"

#include <fmt/format.h>
#include <stepscope/ops/elementwise.hpp>

#include <utility>

namespace stepscope::distributed {
namespace {

void run(Communicator& communicator, Collective collective) {
  std::future<void> result = communicator.start(std::move(collective));
  communicator.wait_for({&result, 1});
}

}  // namespace

std::string form_of(const Tensor& tensor) {
  return fmt::format("{}{}", to_string(tensor.dtype()), to_string(tensor.shape()));
}

void all_reduce(Communicator& communicator, const Tensor& tensor, ReduceOp op) {
  constexpr std::string_view op_names[] = {"sum", "mean", "min", "max"};
  const Tensor target = tensor.detach();
  // In a wide type, 16-bit sums neither overflow on the way nor round more than once.
  const Tensor wide = contiguous(to(target, is_floating(target.dtype()) ? DType::f32 : DType::i64));
  run(communicator, {.kind = Collective::Kind::all_reduce,
                     .description = fmt::format("all_reduce ({}) of {}",
                                                op_names[static_cast<int>(op)], form_of(target)),
                     .tensor = wide,
                     .op = op == ReduceOp::mean ? ReduceOp::sum : op});
  if (op == ReduceOp::mean) div_(wide, communicator.placement().world_size);
  if (!wide.is_same(target)) copy_(target, wide);
}

void broadcast(Communicator& communicator, const Tensor& tensor, int root, std::string_view what) {
  const Tensor target = tensor.detach();
  const Tensor dense = contiguous(target);
  run(communicator, {.kind = Collective::Kind::broadcast,
                     .description = fmt::format("broadcast of {} from rank {}", what, root),
                     .tensor = dense,
                     .root = root});
  if (!dense.is_same(target)) copy_(target, dense);
}

void barrier(Communicator& communicator, std::string description) {
  run(communicator, {.kind = Collective::Kind::barrier, .description = std::move(description)});
}

}  // namespace stepscope::distributed
