#pragma once

#include <stepscope/tensor.hpp>

#include <functional>
#include <string_view>
#include <vector>

namespace stepscope {

bool is_grad_enabled();

// While one lives, this thread builds no graph.
class NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_enabled_;
};

// An operator with a derivative of your own. Both functions run without a graph.
struct CustomFunction {
  std::function<Tensor(const std::vector<Tensor>& inputs)> forward;
  // Returns a gradient for each input; an undefined one stands for zero.
  std::function<std::vector<Tensor>(const Tensor& gradient, const std::vector<Tensor>& inputs,
                                    const Tensor& output)>
      backward;
};

Tensor apply_custom(std::string_view name, const CustomFunction& function,
                    const std::vector<Tensor>& inputs);

}  // namespace stepscope
