#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "engine/core/layout.h"

namespace stepscope::engine::cpu {

// Visits a layout's elements in a given order of dimensions, in evenly spaced runs.
class Traversal {
 public:
  Traversal(const Layout& layout, const Shape& order) {
    for (int place = order.rank() - 1; place >= 0; --place) {
      const std::int64_t size = layout.shape[order[place]];
      const std::int64_t stride = layout.strides[order[place]];
      if (size == 1) continue;
      if (rank_ > 0 && stride == strides_[rank_ - 1] * sizes_[rank_ - 1]) {
        sizes_[rank_ - 1] *= size;
      } else {
        sizes_[rank_] = size;
        strides_[rank_++] = stride;
      }
    }
  }

  // Whether element number n is at offset n.
  bool is_linear() const { return rank_ <= 1 && strides_[0] == 1; }
  // The spacing within a run.
  std::int64_t stride() const { return strides_[0]; }

  // Calls visit(offset, done, length) for the runs of `count` elements from number `first`.
  // `done` counts the elements visited before the run.
  template <class Visit>
  void for_each_run(std::int64_t first, std::int64_t count, Visit visit) const {
    std::array<std::int64_t, Shape::max_rank> index{};
    std::int64_t offset = 0;
    for (int dim = 0; dim < rank_ && first > 0; ++dim) {
      index[dim] = first % sizes_[dim];
      first /= sizes_[dim];
      offset += index[dim] * strides_[dim];
    }
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t length = std::min(sizes_[0] - index[0], count - done);
      visit(offset, done, length);
      done += length;
      offset -= index[0] * strides_[0];
      index[0] = 0;
      for (int dim = 1; dim < rank_; ++dim) {
        offset += strides_[dim];
        if (++index[dim] < sizes_[dim]) break;
        offset -= sizes_[dim] * strides_[dim];
        index[dim] = 0;
      }
    }
  }

 private:
  // Innermost first, with neighbours that are evenly spaced merged.
  std::array<std::int64_t, Shape::max_rank> sizes_{1};
  std::array<std::int64_t, Shape::max_rank> strides_{1};
  int rank_ = 0;
};

}  // namespace stepscope::engine::cpu
