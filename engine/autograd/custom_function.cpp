#include <stepscope/autograd.hpp>
#include <stepscope/ops/elementwise.hpp>

#include <algorithm>
#include <string>
#include <utility>

#include "engine/autograd/history.h"
#include "engine/core/dispatch.h"
#include "engine/core/tensor_impl.h"
#include "engine/core/tracer.h"

namespace stepscope {
namespace engine {
namespace {

struct OwnedName {
  explicit OwnedName(std::string_view spelling) : text{spelling} {}
  std::string text;
  OperatorName name{text};
};

class CustomNode final : public Node {
 public:
  CustomNode(std::shared_ptr<const OwnedName> name, const CustomFunction& function,
             const Tensors& inputs, const Tensor& output, stepscope_origin origin)
      : Node{name->name, layout_of(output), output.device(), gradient_edges(inputs), origin},
        name_{std::move(name)},
        backward_{function.backward} {
    for (const Tensor& input : inputs) save(input);
    save(output);
  }

  Tensors backward(Tensor& gradient) override {
    const Tensors inputs{saved().begin(), saved().end() - 1};
    // The function may write to its argument, which other nodes could share.
    const Tensor own = is_exclusive(gradient) ? gradient : clone(gradient);
    Tensors gradients = backward_(own, inputs, saved().back());
    if (gradients.size() != inputs.size()) {
      reject("backward returned {} gradients for {} inputs", gradients.size(), inputs.size());
    }
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      if (!gradients[input].defined()) continue;
      if (gradients[input].shape() != inputs[input].shape()) {
        reject("backward returned shape {} for input {} of shape {}", gradients[input].shape(),
               input, inputs[input].shape());
      }
      gradients[input] = gradients[input].detach();
    }
    return gradients;
  }

  void release() override {
    Node::release();
    backward_ = nullptr;  // It may have captured tensors.
  }

 private:
  std::shared_ptr<const OwnedName> name_;
  decltype(CustomFunction::backward) backward_;
};

Tensor run_forward(const CustomFunction& function, const Tensors& inputs) {
  const NoGrad no_grad;
  const Tensor output = function.forward(inputs);
  if (!output.defined()) reject("forward returned an undefined tensor");
  const bool is_alias = std::ranges::any_of(
      inputs, [&](const Tensor& input) { return &storage_of(input) == &storage_of(output); });
  return is_alias ? clone(output) : output.detach();
}

}  // namespace
}  // namespace engine

Tensor apply_custom(std::string_view name, const CustomFunction& function,
                    const std::vector<Tensor>& inputs) {
  if (!function.forward || !function.backward) {
    engine::fail("apply_custom", "'{}' needs a forward and a backward function", name);
  }
  engine::graph_break(name, "is a custom function, which cannot be traced");
  const auto owned_name = std::make_shared<const engine::OwnedName>(name);
  const engine::Composite scope{owned_name->name, inputs};
  Tensor output = engine::run_forward(function, inputs);
  if (is_floating(output.dtype()) && engine::needs_history(inputs)) {
    output.impl().node =
        std::make_shared<engine::CustomNode>(owned_name, function, inputs, output, scope.origin());
  }
  return output;
}

}  // namespace stepscope
