#include <stepscope/nn.hpp>
#include <stepscope/ops.hpp>

#include <gmock/gmock.h>

#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

using testing::ElementsAre;
using testing::Key;

struct Tower : nn::Module<Tower> {
  nn::Parameter gain = nn::Parameter::ones({2});
  nn::Sequential stem{nn::Linear{3, 2, {.bias = false}}, nn::Dropout{0.5}};
  nn::ModuleList<nn::Linear> floors;
  nn::Buffer calls{{}, 0};

  Tower() { floors.append(nn::Linear{2, 2}); }

  nn::Members members() const override {
    return {{"gain", gain}, {"stem", stem}, {"floors", floors}, {"calls", calls}};
  }

  Tensor forward(const Tensor& input, double shift) const {
    calls += 1;
    Tensor hidden = stem(input);
    for (const nn::Linear& floor : floors) hidden = floor(hidden);
    return gain * hidden + shift;
  }
};

TEST(Module, NamesItsTensorsByPath) {
  const Tower tower;
  EXPECT_THAT(tower.named_parameters(), ElementsAre(Key("gain"), Key("stem.0.weight"),
                                                    Key("floors.0.weight"), Key("floors.0.bias")));
  EXPECT_EQ(tower.parameter_count(), 2 + 6 + 4 + 2);
  EXPECT_EQ(tower.state_dict().size(), 5);
  EXPECT_EQ(tower.state_dict().at("calls").dtype(), DType::i64);
}

TEST(Module, GivesEveryParameterAGradient) {
  Tower tower;
  sum(tower(ones({4, 3}), 1.0)).backward();
  for (const Tensor& parameter : tower.parameters()) {
    EXPECT_EQ(parameter.grad().shape(), parameter.shape());
  }
  EXPECT_EQ(tower.calls.item(), 1);
}

TEST(Module, ListsASharedParameterOnce) {
  struct Tied : nn::Module<Tied> {
    nn::Linear layer{2, 2};
    nn::Members members() const override { return {{"in", layer}, {"out", layer}}; }
  };
  EXPECT_EQ(Tied{}.parameters().size(), 2);
}

TEST(Module, RefusesTwoMembersOfOneName) {
  struct Twice : nn::Module<Twice> {
    nn::Linear first{2, 2};
    nn::Linear second{2, 2};
    nn::Members members() const override { return {{"first", first}, {"first", second}}; }
  };
  EXPECT_ERROR(Twice{}.state_dict(), "state_dict: two members are named 'first.weight'");
}

TEST(Module, EvalReachesEveryLevel) {
  Tower tower;
  tower.eval();
  EXPECT_FALSE(tower.stem.at(1).is_training());
  EXPECT_TRUE(equal(tower(ones({50, 3}), 0), tower(ones({50, 3}), 0)));
  tower.train();
  EXPECT_FALSE(equal(tower(ones({50, 3}), 0), tower(ones({50, 3}), 0)));
}

TEST(Module, ACopyIsEqualAndIndependent) {
  Tower tower;
  tower.eval();
  tower.gain.set_requires_grad(false);
  const Tower copy = tower;
  EXPECT_FALSE(copy.gain.requires_grad());
  EXPECT_TRUE(copy.floors[0].bias.requires_grad());
  const Tensor expected = tower(ones({1, 3}), 0);

  for (const auto& [name, tensor] : tower.state_dict()) fill_(tensor, 9);
  EXPECT_TRUE(equal(copy(ones({1, 3}), 0), expected));
  EXPECT_EQ(copy.calls.item(), 1);
}

TEST(Module, AMoveKeepsTheParameters) {
  Tower tower;
  const std::vector<Tensor> before = tower.parameters();
  const Tower moved = std::move(tower);
  EXPECT_TRUE(std::ranges::equal(moved.parameters(), before, &Tensor::is_same));
}

TEST(Module, ParametersAreAllThatItAllocates) {
  const std::int64_t all_before = memory_allocated();
  const std::int64_t before = memory_allocated(MemoryRole::parameter);
  const nn::Sequential model{nn::Linear{10, 20}, nn::ReLU{}};
  EXPECT_EQ(memory_allocated(MemoryRole::parameter) - before, 4 * 220);
  EXPECT_EQ(memory_allocated() - all_before, 4 * 220);
}

TEST(StateDict, IsCopiedIntoTheSameTensors) {
  const Tower source;
  Tower target;
  const Tensor weight = target.floors[0].weight;
  target.load_state_dict(source.state_dict());
  EXPECT_TRUE(equal(weight, source.floors[0].weight));
}

TEST(StateDict, ThatDoesNotFitChangesNothing) {
  Tower tower;
  StateDict state = Tower{}.state_dict();
  state["gain"] = zeros({2});
  state["stem.0.weight"] = zeros({3, 2});
  EXPECT_ERROR(tower.load_state_dict(state),
               "load_state_dict: 'stem.0.weight' is f32[2, 3] in the module, but f32[3, 2]");
  EXPECT_TRUE(equal(tower.gain, ones({2})));
}

TEST(StateDict, MustHaveTheSameNamesIfStrict) {
  nn::Linear layer{1, 1};
  StateDict state{{"weight", ones({1, 1})}, {"scale", ones({1})}};
  EXPECT_ERROR(layer.load_state_dict(state), "load_state_dict: the state has no 'bias'");
  layer.load_state_dict(state, {.strict = false});
  EXPECT_EQ(layer.weight.item(), 1);
  state["bias"] = ones({1});
  EXPECT_ERROR(layer.load_state_dict(state), "load_state_dict: the module has no 'scale'");
}

TEST(Sequential, HandsOutItsLayersByType) {
  nn::Sequential model{nn::Linear{3, 2}, nn::ReLU{}};
  EXPECT_EQ(model.at<nn::Linear>(0).weight.shape(), (Shape{2, 3}));
  EXPECT_ERROR(model.at<nn::Linear>(1), "Sequential::at: layer 1 is of another type");
  EXPECT_ERROR(model.at(2), "Sequential::at: there is no layer 2 among 2");
}

}  // namespace
}  // namespace stepscope
