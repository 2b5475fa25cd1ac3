#pragma once

#include <stepscope/data.hpp>

#include <functional>
#include <utility>
#include <vector>

namespace stepscope {

// A dataset whose inputs are the results of a function of the index.
class Computed : public data::Dataset {
 public:
  Computed(std::int64_t size, std::function<Tensor(std::int64_t)> compute)
      : size_{size}, compute_{std::move(compute)} {}
  std::int64_t size() const override { return size_; }
  data::Example get(std::int64_t index) const override { return {compute_(index)}; }

 private:
  std::int64_t size_;
  std::function<Tensor(std::int64_t)> compute_;
};

// The inputs of all the batches, end to end.
template <class Batches>
std::vector<float> values_of(Batches&& batches) {
  std::vector<float> values;
  for (const data::Batch& batch : std::forward<Batches>(batches)) {
    for (const float value : batch.input.to_vector()) values.push_back(value);
  }
  return values;
}

}  // namespace stepscope
