#include "tests/engine/operators/trial.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stepscope::test {
namespace {

Values values_of(const Tensor& tensor) {
  return {{tensor.shape().begin(), tensor.shape().end()}, tensor.to_vector<double>()};
}

Tensor scattered_like(const Tensor& model) {
  Shape shape{2};
  Shape reversed;
  for (int dim = 0; dim < model.ndim(); ++dim) {
    shape.insert(0, model.size(dim));
    reversed.insert(0, dim);
  }
  return permute(select(zeros(shape, {model.dtype(), model.device()}), -1, 1), reversed);
}

// Errors are measured against the largest value, since a sum that cancels has no digits of its own.
void expect_near(const std::vector<double>& actual, const std::vector<double>& expected,
                 double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  double scale = 1;
  for (const double value : expected) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  for (std::size_t index = 0; index < actual.size(); ++index) {
    if (actual[index] == expected[index]) continue;
    if (std::isnan(expected[index]) && std::isnan(actual[index])) continue;
    ASSERT_NEAR(actual[index], expected[index], tolerance * scale) << "element " << index;
  }
}

// One run of a case.
class Trial {
 public:
  Trial(const Case& test, const Setting& setting) : test_{test}, setting_{setting} {
    for (const Input& input : test.inputs) {
      inputs_.push_back(make_input(input, setting, random_));
      arguments_.push_back(values_of(inputs_.back()));
      inputs_.back().set_requires_grad(test.differentiable && is_floating(input.dtype));
    }
    manual_seed(1);
    output_ = test.compute(inputs_);
  }

  void check_values() const {
    const Values expected = test_.reference(arguments_);
    ASSERT_EQ(output_.shape(), Shape{expected.shape});
    expect_near(output_.to_vector<double>(), expected.data, tolerance());
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      EXPECT_EQ(inputs_[input].to_vector<double>(), arguments_[input].data) << "an input changed";
    }
  }

  void check_gradients() {
    const Tensor weights = run_backward();
    for (std::size_t input = 0; weights.defined() && input < inputs_.size(); ++input) {
      if (inputs_[input].requires_grad()) check_gradient(input, weights.to_vector<double>());
    }
  }

  void check_against(Trial& model) {
    EXPECT_EQ(output_.device(), setting_.device);
    expect_like(output_, model.output_);
    model.run_backward();
    if (!run_backward().defined()) return;
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      SCOPED_TRACE("the gradient of input " + std::to_string(input));
      if (inputs_[input].requires_grad())
        expect_like(inputs_[input].grad(), model.inputs_[input].grad());
    }
  }

 private:
  // Returns the random gradient that it gave the output, if that can take one.
  Tensor run_backward() {
    if (!is_floating(output_.dtype()) || std::ranges::none_of(inputs_, &Tensor::requires_grad)) {
      return {};
    }
    Tensor weights =
        make_input({.shape = values_of(output_).shape, .dtype = output_.dtype()},
                   {.device = setting_.device, .scattered = setting_.scattered}, random_);
    output_.backward(weights);
    return weights;
  }

  void expect_like(const Tensor& actual, const Tensor& expected) const {
    ASSERT_EQ(actual.shape(), expected.shape());
    ASSERT_EQ(actual.dtype(), expected.dtype());
    expect_near(actual.to_vector<double>(), expected.to_vector<double>(),
                is_floating(expected.dtype()) ? tolerance() : 0);
  }

  double tolerance() const {
    if (setting_.dtype == DType::f32) return test_.tolerance;
    return test_.tolerance + (setting_.dtype == DType::bf16 ? 4e-2 : 5e-3);
  }

  // Central differences of the reference, in double, at elements spread over the input.
  void check_gradient(std::size_t input, const std::vector<double>& weights) {
    SCOPED_TRACE("the gradient of input " + std::to_string(input));
    const Tensor gradient = inputs_[input].grad();
    ASSERT_EQ(gradient.shape(), inputs_[input].shape());
    ASSERT_EQ(gradient.dtype(), inputs_[input].dtype());
    const std::vector<double> all = gradient.to_vector<double>();
    std::vector<double> actual;
    std::vector<double> expected;
    const std::size_t samples = all.size() > 500 ? 2 : 12;
    for (std::size_t index = 0; index < all.size(); index += all.size() / samples + 1) {
      constexpr double step = 1e-6;
      const auto weighted_output = [&](double shift) {
        Arguments moved = arguments_;
        moved[input].data[index] += shift;
        const Values output = test_.reference(moved);
        return std::inner_product(weights.begin(), weights.end(), output.data.begin(), 0.0);
      };
      const double centre = weighted_output(0);
      const double right = (weighted_output(step) - centre) / step;
      const double left = (centre - weighted_output(-step)) / step;
      // Rounding to 16 bits makes ties, at which there is no derivative.
      if (setting_.dtype != DType::f32 && std::abs(right - left) > 1e-3) continue;
      actual.push_back(all[index]);
      expected.push_back((left + right) / 2);
    }
    expect_near(actual, expected, tolerance());
  }

  const Case& test_;
  Setting setting_;
  std::mt19937 random_{7};
  Tensors inputs_;
  Arguments arguments_;
  Tensor output_;
};

}  // namespace

const Cases& all_cases() {
  static const Cases cases = [] {
    Cases all;
    for (const Cases& family :
         {creation_cases(), elementwise_cases(), image_cases(), indexing_cases(), loss_cases(),
          matmul_cases(), normalization_cases(), reduction_cases(), update_cases(), view_cases()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return cases;
}

std::string name_of(const Setting& setting) {
  return std::string{to_string(setting.dtype)} + (setting.scattered ? "_scattered" : "");
}

Tensor make_input(const Input& input, const Setting& setting, std::mt19937& random) {
  std::vector<float> data(Shape{input.shape}.numel());
  for (float& value : data) {
    value = input.low + (input.high - input.low) * (random() % 99991 + 0.5) / 99991;
    if (!is_floating(input.dtype)) value = std::floor(value);
  }
  const DType dtype = input.dtype == DType::f32 ? setting.dtype : input.dtype;
  Tensor dense = tensor(data, input.shape, {dtype, setting.device});
  if (!setting.scattered) return dense;
  Tensor scattered = scattered_like(dense);
  copy_(scattered, dense);
  return scattered;
}

void check_all_cases(const Setting& setting) {
  for (const Case& test : all_cases()) {
    SCOPED_TRACE(test.name);
    EXPECT_NO_THROW({
      Trial trial(test, setting);
      trial.check_values();
      trial.check_gradients();
    });
  }
}

void compare_with_cpu(const Cases& cases, const Setting& setting) {
  for (const Case& test : cases) {
    SCOPED_TRACE(test.name);
    EXPECT_NO_THROW({
      Trial model(test, {Device::cpu(), setting.dtype, setting.scattered});
      Trial(test, setting).check_against(model);
    });
  }
}

}  // namespace stepscope::test
