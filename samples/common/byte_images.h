#pragma once

#include <stepscope/data.hpp>
#include <stepscope/ops/elementwise.hpp>

namespace samples {

using namespace stepscope;

// Images that are kept as bytes and handed out as reals from 0 to 1, with their labels if any.
class ByteImages : public data::TensorDataset {
 public:
  using TensorDataset::TensorDataset;

  data::Example get(std::int64_t index) const override {
    return as_reals(TensorDataset::get(index));
  }
  data::Batch get_batch(std::span<const std::int64_t> indices) const override {
    return as_reals(TensorDataset::get_batch(indices));
  }

 private:
  static data::Example as_reals(const data::Example& bytes) {
    return {to(bytes.input, DType::f32) / 255, bytes.target};
  }
};

}  // namespace samples
