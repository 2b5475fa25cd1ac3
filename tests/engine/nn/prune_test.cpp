#include <stepscope/engine.hpp>

#include <gmock/gmock.h>

#include "tests/engine/expect_error.h"
#include "tests/engine/record_and_query.h"
#include "tests/support/temporary_folder.h"

namespace stepscope {
namespace {

namespace prune = nn::prune;
using testing::ElementsAre;

nn::Sequential make_model() {
  return nn::Sequential{nn::Linear{4, 10}, nn::Tanh{}, nn::Dropout{0.1}, nn::Linear{10, 2}};
}

void train(nn::Sequential& model, optim::Optimizer& optimizer) {
  for (int step = 0; step < 3; ++step) {
    optimizer.zero_grad();
    mse_loss(model(randn({8, 4})), randn({8, 2})).backward();
    optimizer.step();
  }
}

void train(nn::Sequential& model) {
  optim::Adam adam{model.parameters()};
  train(model, adam);
}

int count_zeros(const nn::ModuleBase& model) {
  int count = 0;
  for (const Tensor& weight : prune::weights_of(model)) count += sum(weight == 0).item<int>();
  return count;
}

TEST(Prune, TakesTheSmallestOfWhatIsLeft) {
  const nn::Parameter weight{tensor({-4, 1, 3, -2, 8, 7, -6, 5})};
  prune::l1_unstructured(weight, 0.25);
  EXPECT_THAT(weight.to_vector(), ElementsAre(-4, 0, 3, 0, 8, 7, -6, 5));
  prune::l1_unstructured(weight, 0.5);
  EXPECT_THAT(weight.to_vector(), ElementsAre(0, 0, 0, 0, 8, 7, -6, 0));
  prune::l1_unstructured(weight, 0);
  EXPECT_EQ(sum(weight != 0).item(), 3);
  prune::l1_unstructured(weight, 1);
  EXPECT_EQ(sum(weight != 0).item(), 0);
}

TEST(Prune, GloballyComparesAcrossTensorsAndBreaksTiesByPosition) {
  const nn::Parameter first{tensor({2, 9, 2, 9})};
  const nn::Parameter second{tensor({2, 1})};
  prune::global_unstructured({first, second}, 0.5);
  EXPECT_THAT(first.to_vector(), ElementsAre(0, 9, 0, 9));
  EXPECT_THAT(second.to_vector(), ElementsAre(2, 0));
}

TEST(Prune, MasksGradients) {
  const nn::Parameter weight{tensor({1, 2})};
  sum(weight).backward();
  prune::l1_unstructured(weight, 0.5);
  sum(weight).backward();
  EXPECT_THAT(weight.grad().to_vector(), ElementsAre(0, 2));
}

TEST(Prune, HoldsAgainstEarlierMomentumUntilItIsRemoved) {
  for (const bool fused : {true, false}) {
    nn::Sequential model = make_model();
    optim::AdamW adam{model.parameters(), {.fused = fused}};
    train(model, adam);
    prune::global_unstructured(prune::weights_of(model), 0.5);
    train(model, adam);
    EXPECT_TRUE(prune::is_pruned(model));
    prune::remove(model);
    EXPECT_FALSE(prune::is_pruned(model));
    EXPECT_EQ(count_zeros(model), 30);
    EXPECT_EQ(model.state_dict().size(), 4);
    train(model, adam);
    EXPECT_EQ(count_zeros(model), 0);
  }
}

TEST(Prune, ACopyHasMasksOfItsOwn) {
  nn::Sequential model = make_model();
  prune::global_unstructured(prune::weights_of(model), 0.5);
  nn::Sequential copy = model;
  prune::global_unstructured(prune::weights_of(model), 0.5);
  train(model);
  train(copy);
  EXPECT_EQ(count_zeros(model), 45);
  EXPECT_EQ(count_zeros(copy), 30);
}

TEST(Prune, ACheckpointDecidesWhetherAModelIsPruned) {
  const test::TemporaryFolder folder;
  nn::Sequential model = make_model();
  checkpoint::save(folder / "dense", model);
  prune::global_unstructured(prune::weights_of(model), 0.5);
  checkpoint::save(folder / "pruned", model);

  nn::Sequential fresh = make_model();
  checkpoint::restore(folder / "pruned", fresh);
  train(fresh);
  EXPECT_EQ(count_zeros(fresh), 30);
  checkpoint::restore(folder / "dense", model);
  train(model);
  EXPECT_EQ(count_zeros(model), 0);
}

TEST(Prune, CopyingSavingAndPruningGiveTheSameBitsWhileRecorded) {
  const test::TemporaryFolder folder;
  const auto run = [&](const std::string& name) {
    manual_seed(7);
    nn::Sequential model = make_model();
    optim::Adam adam{model.parameters()};
    train(model, adam);
    nn::Sequential copy = model;
    prune::global_unstructured(prune::weights_of(model), 0.4);
    checkpoint::save(folder / (name + "-halfway"), model, adam);
    train(model, adam);
    train(copy);
    checkpoint::save(folder / (name + "-end"), nn::Sequential{model, copy});
  };
  run("off");
  EXPECT_EQ(
      record_and_query([&] { run("on"); }, "SELECT 'step' FROM spans WHERE name = 'Adam.step'")
          .size(),
      9);
  EXPECT_EQ(folder.read("on-halfway"), folder.read("off-halfway"));
  EXPECT_EQ(folder.read("on-end"), folder.read("off-end"));
}

TEST(Prune, NamesWhatIsWrong) {
  nn::Linear layer{2, 2};
  EXPECT_ERROR(prune::l1_unstructured(layer.weight, 1.5),
               "l1_unstructured: the amount must be in [0, 1], but is 1.5");
  EXPECT_ERROR(prune::l1_unstructured(layer.weight * 2, 0.5),
               "l1_unstructured: parameter 0 is not");
  EXPECT_ERROR(prune::global_unstructured({layer.weight, layer.weight}, 0.5),
               "global_unstructured: parameter 1 is listed twice");
  StateDict state = layer.state_dict();
  state["weight_mask"] = ones({3});
  EXPECT_ERROR(layer.load_state_dict(state),
               "load_state_dict: 'weight' is [2, 2] in the module, but its mask is [3]");
  EXPECT_FALSE(prune::is_pruned(layer));
}

}  // namespace
}  // namespace stepscope
