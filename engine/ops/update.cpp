#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/indexing.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/ops/update.hpp>

#include <functional>
#include <utility>

#include "engine/core/dispatch.h"

namespace stepscope {
namespace engine {
namespace {

using List = std::span<const Tensor>;

// Its inputs are lists of one length, end to end. It changes all but the last, the gradients.
class Update final : public Operator {
 public:
  using Kernel = std::function<void(Backend&, std::span<const Arrays> lists)>;

  Update(const OperatorName& name, std::size_t length, int flops_per_element, Kernel kernel)
      : Operator{name},
        length_{length},
        flops_per_element_{flops_per_element},
        kernel_{std::move(kernel)} {}

  Layouts infer(LayoutSpan inputs) const override {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      expect_one_floating_dtype(inputs.subspan(index, 1));
      const Shape& parameter = inputs[index % length_].shape;
      if (inputs[index].shape != parameter) {
        reject("parameter {} has shape {}, but its gradient or state has {}", index % length_,
               parameter, inputs[index].shape);
      }
    }
    return {inputs.begin(), inputs.end() - length_};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan) const override {
    std::int64_t elements = 0;
    for (const Layout& parameter : inputs.first(length_)) elements += parameter.numel();
    return elements * flops_per_element_;
  }

  void run(Backend& backend, Arrays inputs, Arrays) const override {
    std::vector<Arrays> lists;
    for (; !inputs.empty(); inputs = inputs.subspan(length_))
      lists.push_back(inputs.first(length_));
    kernel_(backend, lists);
  }

 private:
  std::size_t length_;
  int flops_per_element_;
  Kernel kernel_;
};

void update_lists(const OperatorName& name, std::initializer_list<List> lists,
                  int flops_per_element, Update::Kernel kernel) {
  const std::size_t length = lists.begin()->size();
  Tensors inputs;
  inputs.reserve(length * lists.size());
  for (const List list : lists) {
    if (list.size() != length) {
      fail(name.text(), "there are {} parameters, but a list of {} gradients or states", length,
           list.size());
    }
    inputs.insert(inputs.end(), list.begin(), list.end());
  }
  if (length == 0) return;
  dispatch_in_place(Update{name, length, flops_per_element, std::move(kernel)}, inputs);
}

}  // namespace
}  // namespace engine

using engine::Arrays;
using engine::Backend;
using engine::List;
using engine::OperatorName;

void sgd_update_(List parameters, List gradients, List velocities, const SgdUpdate& update) {
  static const OperatorName name{"sgd_update_", STEPSCOPE_ROLE_ELEMENTWISE};
  const auto kernel = [&](Backend& backend, std::span<const Arrays> lists) {
    backend.sgd(update, lists.front(), lists.size() == 3 ? lists[1] : Arrays{}, lists.back());
  };
  if (update.momentum == 0) {
    engine::update_lists(name, {parameters, gradients}, 4, kernel);
  } else {
    engine::update_lists(name, {parameters, velocities, gradients}, 8, kernel);
  }
}

void adam_update_(List parameters, List gradients, List averages, List square_averages,
                  const AdamUpdate& update) {
  static const OperatorName name{"adam_update_", STEPSCOPE_ROLE_ELEMENTWISE};
  if (update.step < 1) engine::fail(name.text(), "the step {} is less than 1", update.step);
  engine::update_lists(name, {parameters, averages, square_averages, gradients}, 15,
                       [&](Backend& backend, std::span<const Arrays> lists) {
                         backend.adam(update, lists[0], lists[1], lists[2], lists[3]);
                       });
}

Tensor total_norm(List tensors) {
  static const OperatorName name{"total_norm"};
  const NoGrad no_grad;
  const engine::Composite scope{name, tensors};
  std::vector<Tensor> squares;
  for (const Tensor& tensor : tensors) squares.push_back(sum(square(to(tensor, DType::f32))));
  return squares.empty() ? zeros({}) : sqrt(sum(stack(squares)));
}

void scale_(List tensors, const Tensor& factor) {
  static const OperatorName name{"scale_"};
  const NoGrad no_grad;
  const engine::Composite scope{name, tensors};
  if (factor.ndim() != 0) engine::reject("the factor must be 0-d, not shape {}", factor.shape());
  for (const Tensor& tensor : tensors) tensor *= factor;
}

}  // namespace stepscope
