// The arithmetic that finds a thread's elements, at sizes that no test could allocate.
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "engine/cuda/kernels/plan.h"

namespace stepscope::engine::cuda {
namespace {

constexpr Int64 two_to_31 = Int64{1} << 31;

TEST(Divisor, AgreesWithDivisionOnBothSidesOf31Bits) {
  std::mt19937_64 random{1};
  const auto of_any_size = [&] { return static_cast<Int64>(random() >> (24 + random() % 40)); };
  std::vector<Int64> edges{1, 2, 3, two_to_31 / 2 + 1, two_to_31 - 1, two_to_31, 2 * two_to_31 + 1};
  while (edges.size() < 300) edges.push_back(of_any_size() + 1);
  for (const Int64 value : edges) {
    const Divisor divisor = divisor_of(value);
    for (const Int64 edge : edges) {
      const Int64 multiple = edge / value * value;
      for (const Int64 number : {edge, multiple, multiple + value - 1}) {
        ASSERT_EQ(divisor.divide(number), number / value) << number << " / " << value;
      }
    }
  }
}

TEST(Walk, MergesDimensionsThatAllArraysSpaceEvenly) {
  const Layout dense = Layout::contiguous(DType::f32, {2, 3, 1, 8});
  const Layout row = Layout::contiguous(DType::f32, {8}).broadcast_to(dense.shape);
  Operand operands[2];
  EXPECT_EQ(plan_walk(row_major_order(4), std::array<Array, 2>{{{dense}, {dense}}}, operands).rank,
            1);
  const Walk walk = plan_walk(row_major_order(4), std::array<Array, 2>{{{dense}, {row}}}, operands);
  EXPECT_EQ(walk.rank, 2);
  EXPECT_EQ(walk.pack_count, 12);
}

TEST(Walk, PacksOnlyWhatIsAlignedInEveryRow) {
  alignas(16) static std::byte memory[1024];
  const auto is_packed = [](Int64 row_stride, Int64 start) {
    const Array array{Layout::contiguous(DType::f32, {3, row_stride}).narrowed(1, start, 6),
                      memory};
    Operand operand;
    plan_walk(row_major_order(2), {&array, 1}, {&operand, 1});
    return operand.is_packed;
  };
  EXPECT_TRUE(is_packed(12, 4));
  EXPECT_TRUE(is_packed(6, 0));  // The rows merge.
  EXPECT_FALSE(is_packed(12, 2));
  EXPECT_FALSE(is_packed(10, 4));
}

TEST(Walk, FindsElementsBeyond32Bits) {
  const Shape shape{70001, 3, 90002};
  const std::array<Array, 2> arrays{
      {{Layout::contiguous(DType::u8, shape)}, {Layout::ordered(DType::u8, shape, {2, 1, 0})}}};
  Operand operands[2];
  const Walk walk = plan_walk(row_major_order(3), arrays, operands);
  const Int64 packs_in_row = 22501;
  ASSERT_EQ(walk.pack_count, packs_in_row * 3 * 70001);
  for (const Int64 pack : {two_to_31 - 1, two_to_31, 2 * two_to_31 + 5, walk.pack_count - 1}) {
    const Int64 row = pack / packs_in_row;
    const Int64 column = pack % packs_in_row * pack_width;
    const Place place = locate(walk, pack, operands[0], operands[1]);
    EXPECT_EQ(place.offsets[0], row * 90002 + column);
    EXPECT_EQ(place.offsets[1], (column * 3 + row % 3) * 70001 + row / 3);
    EXPECT_EQ(place.count, column == 90000 ? 2 : 4);
  }
}

}  // namespace
}  // namespace stepscope::engine::cuda
