#pragma once

#include <stepscope/tensor.hpp>

#include <cstdint>
#include <span>

namespace stepscope::data {

// `target` is undefined in data that has none.
struct Example {
  Tensor input;
  Tensor target{};
};

// Examples stacked along a new first dimension.
using Batch = Example;

// Examples by number. One of your own overrides `size` and `get`.
class Dataset {
 public:
  virtual ~Dataset() = default;
  virtual std::int64_t size() const = 0;
  virtual Example get(std::int64_t index) const = 0;
  // Stacks what `get` returns. Override it where a whole batch can be made faster.
  virtual Batch get_batch(std::span<const std::int64_t> indices) const;
};

// The rows of tensors that are in memory already. It declares them to be input memory.
class TensorDataset : public Dataset {
 public:
  explicit TensorDataset(Tensor inputs, Tensor targets = {});
  std::int64_t size() const override { return inputs_.size(0); }
  Example get(std::int64_t index) const override;
  Batch get_batch(std::span<const std::int64_t> indices) const override;

  const Tensor& inputs() const { return inputs_; }
  const Tensor& targets() const { return targets_; }

 private:
  Tensor inputs_;
  Tensor targets_;
};

}  // namespace stepscope::data
