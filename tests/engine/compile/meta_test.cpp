// Tensors without data, and the summary that is made with them.
#include <stepscope/engine.hpp>

#include "tests/engine/compile/compile_events.h"
#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

TEST(Meta, HasShapesAndNoData) {
  const Tensor column = expand(to(ones({1, 1}), Device{"meta"}), {1 << 20, 1});
  const Tensor huge = matmul(column, transpose(column));
  EXPECT_EQ(to_string(huge), "f32[1048576, 1048576] on meta");
  EXPECT_EQ(memory_allocated(Device::meta()), 0);
  EXPECT_ERROR(sum(huge).item(), "item: f32[] on meta has no data");
  EXPECT_ERROR(to(sum(huge), Device::cpu()), "to: f32[] on meta has no data to copy to cpu");
  EXPECT_ERROR(ones({}) + huge, "add: the tensors are on cpu and on meta");
  EXPECT_ERROR(GradScaler{}.scale(sum(huge)),
               "GradScaler::scale: the loss is on meta, but the scaler is for cpu");
}

TEST(Meta, ScopeBuildsAModelWithoutMemory) {
  const std::int64_t before = memory_allocated();
  const MetaScope scope;
  const nn::Linear layer{1 << 20, 1 << 20, {.bias = false}};
  EXPECT_EQ(layer.parameter_count(), std::int64_t{1} << 40);
  EXPECT_EQ(memory_allocated(), before);
}

TEST(Summary, ListsLayersAndTouchesNothing) {
  nn::Sequential model{nn::Conv2d{3, 4, 3}, nn::BatchNorm{4},
                       nn::Sequential{nn::Dropout{0.5}, nn::Flatten{}, nn::Linear{144, 10}}};
  const Tensor images = empty({2, 3, 8, 8}, {.device = Device::meta()});
  const std::uint64_t random_position = default_generator().advance(0);
  std::string table;
  EXPECT_THAT(record_and_query([&] { table = to_string(nn::summary(model, images)); },
                               "SELECT category FROM allocations WHERE NOT preexisting"),
              ElementsAre());
  EXPECT_EQ(table,
            "Layer              Parameters  Input         Output\n"
            "Sequential               1570  [2, 3, 8, 8]  [2, 10]\n"
            "  0 (Conv2d)              112  [2, 3, 8, 8]  [2, 4, 6, 6]\n"
            "  1 (BatchNorm)             8  [2, 4, 6, 6]  [2, 4, 6, 6]\n"
            "  2 (Sequential)         1450  [2, 4, 6, 6]  [2, 10]\n"
            "    2.0 (Dropout)           0  [2, 4, 6, 6]  [2, 4, 6, 6]\n"
            "    2.1 (Flatten)           0  [2, 4, 6, 6]  [2, 144]\n"
            "    2.2 (Linear)         1450  [2, 144]      [2, 10]\n");
  EXPECT_EQ(model.at<nn::BatchNorm>(1).num_batches_tracked.item(), 0);
  EXPECT_EQ(default_generator().advance(0), random_position);
}

}  // namespace
}  // namespace stepscope
