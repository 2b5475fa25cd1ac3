// The reductions that are kernels of their own.
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/ops/view.hpp>

#include <algorithm>
#include <limits>

#include "engine/core/dispatch.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace engine {
namespace {

// Which dimensions of a shape are folded, and what is left.
struct Folding {
  Folding(const Shape& shape, const Dims& dims, bool keepdim) : kept{shape} {
    Shape folded = dims.list.empty() ? row_major_order(shape.rank()) : dims.list;
    for (std::int64_t& dim : folded) dim = wrap_dim({}, dim, shape);
    for (int dim = 0; dim < shape.rank(); ++dim) {
      const auto mentions = std::ranges::count(folded, dim);
      if (mentions > 1) reject("dims {} name a dimension of shape {} twice", dims.list, shape);
      if (mentions == 1) count *= std::exchange(kept[dim], 1);
      if (mentions == 0 || keepdim) result.push_back(kept[dim]);
    }
  }

  Array with_kept_dims(const Array& output) const { return output.seen_as(*output.reshaped(kept)); }

  Shape kept;  // With size 1 where a dimension was folded.
  Shape result;
  std::int64_t count = 1;  // The elements behind each result.
};

class Reduce : public Operator {
 public:
  Reduce(const OperatorName& name, const Dims& dims, bool keepdim)
      : Operator{name}, dims_{dims}, keepdim_{keepdim} {}

  std::int64_t flops(LayoutSpan inputs, LayoutSpan) const override { return inputs[0].numel(); }

 protected:
  const Dims& dims() const { return dims_; }
  Folding folding_of(const Layout& input) const { return {input.shape, dims_, keepdim_}; }

  Layouts infer_extreme(const Layout& input, DType dtype) const {
    const Folding folding = folding_of(input);
    if (folding.count == 0) reject("shape {} has no elements to compare", input.shape);
    return {Layout::contiguous(dtype, folding.result)};
  }

 private:
  Dims dims_;
  bool keepdim_;
};

class Sum final : public Reduce {
 public:
  Sum(const OperatorName& name, const Dims& dims, bool keepdim, bool averages)
      : Reduce{name, dims, keepdim}, averages_{averages} {}

  Layouts infer(LayoutSpan inputs) const override {
    if (averages_) expect_one_floating_dtype(inputs);
    const DType dtype = is_floating(inputs[0].dtype) ? inputs[0].dtype : DType::i64;
    return {Layout::contiguous(dtype, folding_of(inputs[0]).result)};
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    const Folding folding = folding_of(inputs[0]);
    if (folding.count == 0) {
      backend.copy(Scalar{averages_ ? std::numeric_limits<double>::quiet_NaN() : 0}, outputs[0]);
    } else {
      const double scale = averages_ ? 1 / static_cast<double>(folding.count) : 1;
      backend.reduce(Function::add, inputs[0], scale, folding.with_kept_dims(outputs[0]));
    }
  }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    const Folding folding = folding_of(at.input_layouts[0]);
    const Tensor share = averages_ ? at.gradient / folding.count : at.gradient;
    return expand(view(share, folding.kept), at.input_layouts[0].shape);
  }

 private:
  bool averages_;
};

class Extreme final : public Reduce {
 public:
  Extreme(const OperatorName& name, const Dims& dims, bool keepdim, Function fold)
      : Reduce{name, dims, keepdim}, fold_{fold} {}

  Layouts infer(LayoutSpan inputs) const override {
    return infer_extreme(inputs[0], inputs[0].dtype);
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    backend.reduce(fold_, inputs[0], 1, folding_of(inputs[0]).with_kept_dims(outputs[0]));
  }

  bool saves_input(std::size_t, Needs) const override { return true; }
  bool saves_output(std::size_t) const override { return true; }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    const Shape kept = folding_of(at.input_layouts[0]).kept;
    const Tensor winners = at.inputs[0] == view(at.outputs[0], kept);
    return view(at.gradient, kept) / sum(winners, dims(), true) * winners;
  }

 private:
  Function fold_;
};

class FindExtreme final : public Reduce {
 public:
  FindExtreme(const OperatorName& name, int dim, bool keepdim, Function fold)
      : Reduce{name, dim, keepdim}, fold_{fold} {}

  Layouts infer(LayoutSpan inputs) const override { return infer_extreme(inputs[0], DType::i64); }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    const Folding folding = folding_of(inputs[0]);
    if (folding.count == 1) {
      backend.copy(Scalar{0}, outputs[0]);
    } else {
      backend.find_extreme(fold_, inputs[0], wrap_dim({}, dims().list[0], inputs[0].shape),
                           folding.with_kept_dims(outputs[0]));
    }
  }

 private:
  Function fold_;
};

Tensor find_extreme(const OperatorName& name, Function fold, const Tensor& input,
                    std::optional<int> dim, bool keepdim) {
  if (dim) return call<FindExtreme>({input}, name, *dim, keepdim, fold);
  const Tensor position = call<FindExtreme>({flatten(input)}, name, 0, false, fold);
  return keepdim ? view(position, Shape::filled(input.ndim(), 1)) : position;
}

}  // namespace
}  // namespace engine

using engine::call;
using engine::Function;
using engine::OperatorName;

Tensor sum(const Tensor& input, const Dims& dims, bool keepdim) {
  static const OperatorName name{"sum", STEPSCOPE_ROLE_REDUCTION};
  return call<engine::Sum>({engine::autocast_f32(input)}, name, dims, keepdim, false);
}

Tensor mean(const Tensor& input, const Dims& dims, bool keepdim) {
  static const OperatorName name{"mean", STEPSCOPE_ROLE_REDUCTION};
  return call<engine::Sum>({engine::autocast_f32(input)}, name, dims, keepdim, true);
}

Tensor max(const Tensor& input, const Dims& dims, bool keepdim) {
  static const OperatorName name{"max", STEPSCOPE_ROLE_REDUCTION};
  return call<engine::Extreme>({input}, name, dims, keepdim, Function::maximum);
}

Tensor min(const Tensor& input, const Dims& dims, bool keepdim) {
  static const OperatorName name{"min", STEPSCOPE_ROLE_REDUCTION};
  return call<engine::Extreme>({input}, name, dims, keepdim, Function::minimum);
}

Tensor argmax(const Tensor& input, std::optional<int> dim, bool keepdim) {
  static const OperatorName name{"argmax", STEPSCOPE_ROLE_REDUCTION};
  return engine::find_extreme(name, Function::maximum, input, dim, keepdim);
}

Tensor argmin(const Tensor& input, std::optional<int> dim, bool keepdim) {
  static const OperatorName name{"argmin", STEPSCOPE_ROLE_REDUCTION};
  return engine::find_extreme(name, Function::minimum, input, dim, keepdim);
}

}  // namespace stepscope
