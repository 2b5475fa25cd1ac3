#include "engine/core/dispatch.h"

#include <stepscope/ops/elementwise.hpp>
#include <stepscope/probe.hpp>

#include <algorithm>

#include "engine/autograd/history.h"
#include "engine/autograd/operator_node.h"
#include "engine/backend/registry.h"
#include "engine/core/tensor_impl.h"
#include "engine/core/tracer.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/streams.h"
#include "engine/gpu/transfer.h"
#include "engine/memory/roles.h"

namespace stepscope::engine {
namespace {

void check_operands(std::span<const Tensor> inputs) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index].defined()) reject("tensor {} is undefined", index);
    if (inputs[index].device() != inputs.front().device() && !MetaScope::is_active()) {
      reject("the tensors are on {} and on {}", inputs.front().device(), inputs[index].device());
    }
  }
}

Layouts layouts_of(std::span<const Tensor> tensors) {
  Layouts layouts;
  layouts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) layouts.push_back(layout_of(tensor));
  return layouts;
}

std::int64_t bytes_touched(LayoutSpan layouts) {
  std::int64_t total = 0;
  for (const Layout& layout : layouts) {
    std::int64_t bytes = size_of(layout.dtype);
    for (int dim = 0; dim < layout.rank(); ++dim) {
      if (layout.strides[dim] != 0) bytes *= layout.shape[dim];
    }
    total += bytes;
  }
  return total;
}

void report(OperatorScope& scope, const Operator& op, LayoutSpan inputs, LayoutSpan outputs) {
  if (!op.is_view()) {
    const std::int64_t bytes = bytes_touched(op.inputs_read(inputs)) + bytes_touched(outputs);
    scope.open_span(inputs, {.flops = op.flops(inputs, outputs), .bytes = bytes});
  } else if (!scope.is_nested()) {  // How an operator looks at its own data is of no interest.
    scope.open_span(inputs, {.flops = 0, .bytes = 0});
  }
}

void call_backend(const Operator& op, std::span<const Tensor> inputs,
                  std::span<const Tensor> outputs) {
  std::vector<Array> arrays;
  arrays.reserve(inputs.size() + outputs.size());
  for (const std::span<const Tensor> group : {inputs, outputs}) {
    for (const Tensor& tensor : group) {
      arrays.emplace_back(layout_of(tensor), storage_of(tensor).data());
    }
  }
  op.run(backend_for(outputs.front().device()), Arrays{arrays}.first(inputs.size()),
         Arrays{arrays}.last(outputs.size()));
}

void run_kernel(const Operator& op, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs) {
  const Device device = outputs.front().device();
  if (device.is_meta()) return;
  if (std::ranges::all_of(outputs, [](const Tensor& output) { return output.numel() == 0; }))
    return;
  if (const TransferOptions* const options = op.transfer()) {
    gpu::naming_errors({}, [&] { gpu::transfer(inputs.front(), outputs.front(), *options); });
  } else if (device.is_cuda()) {
    const gpu::Queue queue = gpu::current_queue(device);
    for (const Tensor& input : inputs) storage_of(input).note_use(queue);
    gpu::naming_errors({}, [&] { call_backend(op, inputs, outputs); });
  } else {
    call_backend(op, inputs, outputs);
  }
}

// A GPU can write only to pinned memory while the host goes on.
Paging paging_of_result(const Operator& op, Device device) {
  const bool must_pin = device.is_cpu() && op.transfer() && op.transfer()->non_blocking;
  return must_pin ? Paging::pinned : Paging::ordinary;
}

// Whether writing `target` element by element could change `source` before it is read.
bool is_hazard(const Tensor& target, const Tensor& source) {
  if (&storage_of(target) != &storage_of(source)) return false;
  const Layout& written = layout_of(target);
  const Layout& read = layout_of(source);
  return written != read && written.offset < read.offset + read.extent() &&
         read.offset < written.offset + written.extent();
}

Device destination(std::span<const Tensor> inputs, std::optional<Device> wanted) {
  if (MetaScope::is_active()) return Device::meta();
  return wanted || inputs.empty() ? wanted.value_or(Device::cpu()) : inputs.front().device();
}

// Operators on meta do no work, so their FLOPs must not count.
bool is_reported(std::span<const Tensor> inputs, std::optional<Device> device = {}) {
  return wants_detail() && !destination(inputs, device).is_meta();
}

// An element-wise result may overwrite an operand that nothing else can see. Only a graph, which
// knows when a value is spent, hands over such operands.
const Tensor* reusable_operand(const Operator& op, std::span<const Tensor> inputs,
                               const Layout& result, RoleChoice role) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = inputs[index];
    if (input.is_only_handle() && op.expression() && is_exclusive(input) &&
        layout_of(input) == result && input.role() == role.role &&
        storage_of(input).has_declared_role() == role.declared &&
        !op.saves_input(index, Needs{gradient_edges(inputs)})) {
      return &input;
    }
  }
  return nullptr;
}

[[gnu::cold]] Tensors trace(const std::shared_ptr<const Operator>& op,
                            std::span<const Tensor> inputs, std::optional<Device> device) {
  const auto run = [op, device](auto tensors) { return dispatch(op, tensors, device); };
  return active_tracer->trace({run, op}, inputs);
}

}  // namespace

Tensors dispatch(std::shared_ptr<const Operator> op, std::span<const Tensor> inputs,
                 std::optional<Device> device) {
  if (active_tracer) return trace(op, inputs, device);
  OperatorScope scope{op->name()};
  check_operands(inputs);
  Layouts input_layouts = layouts_of(inputs);
  const Layouts output_layouts = op->infer(input_layouts);
  if (is_reported(inputs, device)) report(scope, *op, input_layouts, output_layouts);
  const bool extends_graph = is_floating(output_layouts.front().dtype) && needs_history(inputs);

  Tensors outputs;
  outputs.reserve(output_layouts.size());
  if (op->is_view()) {
    outputs.push_back(make_view(inputs.front(), output_layouts.front()));
  } else {
    if (extends_graph && !scope.is_nested()) note_graph_inputs(inputs);
    Allocator& allocator = allocator_for(destination(inputs, device));
    const Paging paging = paging_of_result(*op, allocator.device());
    const RoleChoice role = role_of_result(inputs, extends_graph);
    for (const Layout& layout : output_layouts) {
      const std::int64_t bytes = layout.extent() * size_of(layout.dtype);
      const Tensor* const spent = reusable_operand(*op, inputs, layout, role);
      outputs.push_back(make_tensor(
          spent ? spent->impl().storage : std::make_shared<Storage>(allocator, bytes, role, paging),
          layout));
    }
    run_kernel(*op, inputs, outputs);
  }

  if (extends_graph) {
    outputs.front().impl().node = std::make_shared<OperatorNode>(
        std::move(op), inputs, std::move(input_layouts), outputs, scope.origin());
  }
  return outputs;
}

stepscope_origin dispatch_in_place(const Operator& op, std::span<const Tensor> inputs) {
  graph_break(op.name().text());
  OperatorScope scope{op.name()};
  check_operands(inputs);
  const Layouts input_layouts = layouts_of(inputs);
  const Layouts output_layouts = op.infer(input_layouts);
  for (const Layout& target : output_layouts) {
    if (target.repeats_elements()) {
      reject("elements of the target (shape {}, strides {}) share memory; clone it first",
             target.shape, target.strides);
    }
  }
  if (is_reported(inputs)) report(scope, op, input_layouts, output_layouts);
  if (MetaScope::is_active()) return scope.origin();

  const std::span<const Tensor> targets = inputs.first(output_layouts.size());
  Tensors operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    const bool needs_copy = targets.size() == 1 && is_hazard(targets.front(), input);
    operands.push_back(needs_copy ? clone(input.detach()) : input);
  }
  run_kernel(op, operands, targets);
  for (const Tensor& target : targets) storage_of(target).note_change();
  return scope.origin();
}

Composite::Composite(const OperatorName& name, std::span<const Tensor> inputs)
    : OperatorScope{name} {
  check_operands(inputs);
  if (is_reported(inputs)) open_span(layouts_of(inputs));
  if (!is_nested() && needs_history(inputs)) note_graph_inputs(inputs);
  if (active_tracer) active_tracer->enter({.composite = &name}, inputs);
}

Composite::~Composite() {
  if (active_tracer) active_tracer->leave({});
}

}  // namespace stepscope::engine
