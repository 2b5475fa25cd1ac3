#include "engine/core/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace stepscope::engine {
namespace {

std::int64_t offset_of(const Layout& layout, std::int64_t position) {
  std::int64_t offset = layout.offset;
  for (int dim = layout.rank() - 1; dim >= 0; --dim) {
    offset += position % layout.shape[dim] * layout.strides[dim];
    position /= layout.shape[dim];
  }
  return offset;
}

// The only strides that could work are the distances from the first element to its neighbours.
bool can_be_viewed(const Layout& layout, const Shape& target) {
  Layout guess = Layout::contiguous(layout.dtype, target);
  guess.offset = layout.offset;
  for (std::int64_t& stride : guess.strides) stride = offset_of(layout, stride) - layout.offset;
  for (std::int64_t position = 0; position < layout.numel(); ++position) {
    if (offset_of(guess, position) != offset_of(layout, position)) return false;
  }
  return true;
}

TEST(Layout, ReshapesExactlyWhereAViewExists) {
  const std::vector<Shape> shapes{{24},      {2, 12},      {4, 6},       {6, 4},       {3, 1, 8},
                                  {2, 3, 4}, {4, 3, 2, 1}, {2, 2, 2, 3}, {1, 3, 2, 4}, {12, 2}};
  std::mt19937 random{1};
  int views = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Shape& shape = shapes[random() % shapes.size()];
    Shape order = row_major_order(shape.rank());
    if (random() % 2 == 0) std::ranges::shuffle(order, random);
    Shape padded = shape;
    const int dim = static_cast<int>(random() % shape.size());
    ++padded[dim];
    Layout layout = Layout::ordered(DType::f32, padded, order).narrowed(dim, 1, shape[dim]);
    if (random() % 4 == 0) layout.strides[random() % shape.size()] = 0;

    const Shape& target = shapes[random() % shapes.size()];
    const std::optional<Layout> reshaped = layout.reshaped(target);
    ASSERT_EQ(reshaped.has_value(), can_be_viewed(layout, target))
        << shape << " strides " << layout.strides << " to " << target;
    for (int position = 0; reshaped && position < 24; ++position) {
      ASSERT_EQ(offset_of(*reshaped, position), offset_of(layout, position));
    }
    views += reshaped.has_value();
  }
  EXPECT_GT(views, 500);
}

}  // namespace
}  // namespace stepscope::engine
