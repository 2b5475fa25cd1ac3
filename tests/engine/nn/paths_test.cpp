#include <stepscope/creation.hpp>
#include <stepscope/nn.hpp>

#include <gmock/gmock.h>

#include "tests/engine/record_and_query.h"

namespace stepscope {
namespace {

using testing::ElementsAre;

std::vector<std::string> module_spans(const std::function<void()>& work) {
  return record_and_query(work, "SELECT name FROM spans WHERE kind = 'module' ORDER BY start_ns");
}

struct Stack : nn::Module<Stack> {
  nn::ModuleList<nn::Linear> layers;

  Stack() { layers.append(nn::Linear{2, 2}); }
  nn::Members members() const override { return {{"layers", layers}}; }
  Tensor forward(const Tensor& input) const { return nn::ReLU{}(layers[0](input)); }
};

TEST(ModulePaths, ReachThroughListsAndCoverModulesThatNobodyLists) {
  const nn::Sequential model{Stack{}};
  EXPECT_THAT(module_spans([&] { model(ones({1, 2})); }),
              ElementsAre("Sequential", "0", "0.layers.0", "0.ReLU"));
}

TEST(ModulePaths, FollowAModuleToItsNewPlace) {
  Stack stack;
  const auto move_between_calls = [&] {
    stack(ones({1, 2}));
    nn::Sequential outer{std::move(stack)};
    outer.set_name("net");
    outer(ones({1, 2}));
  };
  EXPECT_THAT(
      module_spans(move_between_calls),
      ElementsAre("Stack", "layers.0", "ReLU", "net", "net.0", "net.0.layers.0", "net.0.ReLU"));
}

TEST(ModulePaths, SurviveAForwardThatThrows) {
  const nn::Sequential model{nn::Linear{2, 2}};
  const auto fail_once = [&] {
    EXPECT_THROW(model(ones({1, 3})), std::invalid_argument);
    model(ones({1, 2}));
  };
  EXPECT_THAT(module_spans(fail_once), ElementsAre("Sequential", "0", "Sequential", "0"));
}

}  // namespace
}  // namespace stepscope
