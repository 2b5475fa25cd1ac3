// The rules that read the host's operators. None of these traces has Python frames.
#include "tests/analyzer/operators_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;

class ConvBias : public OperatorAnalysis {
 protected:
  void convolve(std::string_view shapes = "[[2,3,8,8],[4,3,3,3],[4]]") {
    call("aten::convolution",
         {.role = Role::convolution, .shapes = shapes, .sequence = 1, .module = "stem"},
         [&] { call("aten::add_", {.role = Role::elementwise, .ns = 20}); });
  }
  void normalize(std::string_view shapes = "[[2,4,6,6],[4],[4]]") {
    call("aten::add_", {.shapes = "[[],[]]"});  // The count of batches.
    call("aten::batch_norm", {.shapes = shapes, .sequence = 2});
  }
  void differentiate() {
    call("ConvolutionBackward0", {.kind = Kind::backward, .shapes = "[[2,4,6,6]]", .sequence = 1},
         [&] { call("aten::sum", {.role = Role::reduction, .ns = 30}); });
  }
  Status status() { return judge("conv-bias-before-norm"); }
};

TEST_F(ConvBias, SavesOnlyTheWorkOfTheBias) {
  convolve();
  normalize();
  differentiate();
  call("Optimizer.step#Lion.step", {.kind = Kind::range, .role = Role::optimizer_step}, [&] {
    for (const auto* shapes : {"[[4,3,3,3]]", "[[4]]", "[[4]]", "[[4]]"})
      call("aten::add_", {.shapes = shapes, .ns = 7});
  });
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(found.saving_ns_per_step, 20 + 30 + 7);
  EXPECT_EQ(found.location, "stem");
}

TEST_F(ConvBias, PredictsNothingIfTheKernelHidesItsCost) {
  call("aten::convolution", {.role = Role::convolution, .shapes = "[[2,3,8,8],[4,3,3,3],[4]]"});
  normalize();
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(found.saving_ns_per_step, std::nullopt);
}

TEST_F(ConvBias, IsCleanWithoutABias) {
  convolve("[[2,3,8,8],[4,3,3,3],[]]");
  normalize();
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(ConvBias, IsCleanWithAnActivationBetween) {
  convolve();
  call("aten::relu", {.shapes = "[[2,4,6,6]]"});
  normalize();
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(ConvBias, IsCleanIfTheNormReadsOtherChannels) {
  convolve();
  normalize("[[2,3,8,8],[3],[3]]");
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(ConvBias, IsCleanIfTheNormReadsAnotherSize) {
  convolve();
  normalize("[[2,4,8,8],[4],[4]]");
  differentiate();
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(ConvBias, NeedsShapes) {
  convolve("");
  normalize("");
  EXPECT_EQ(status(), Status::not_checked);
}

class PerTensor : public OperatorAnalysis {
 protected:
  Status status(const std::string& optimizer, int tensors, const std::function<void()>& each) {
    call("Optimizer.step#" + optimizer + ".step",
         {.kind = Kind::range, .role = Role::optimizer_step, .line = 9}, [&] {
           for (int tensor = 0; tensor < tensors; ++tensor) each();
         });
    return judge("per-tensor-optimizer");
  }
  void launch_update() {
    call("aten::add_", {.ns = 99'999}, [&] { kernel(10'000); });
  }
};

TEST_F(PerTensor, SavesTheCallsOfALoopThatStarvesTheGpu) {
  ASSERT_EQ(status("SGD", 10, [&] { launch_update(); }), Status::finding);
  // One call of 100 µs is left, and 3 µs for each tensor.
  EXPECT_EQ(found.saving_ns_per_step, 870'000);
  EXPECT_EQ(found.location, "train.py:9");
  EXPECT_THAT(found.summary, HasSubstr("10 tensors"));
  EXPECT_THAT(found.fix, HasSubstr("fused=True"));
}

TEST_F(PerTensor, OffersForeachWhereNothingIsFused) {
  ASSERT_EQ(status("RMSprop", 10, [&] { launch_update(); }), Status::finding);
  EXPECT_THAT(found.fix, HasSubstr("foreach=True"));
}

TEST_F(PerTensor, IsCleanOnACpuWhereForeachLoopsToo) {
  EXPECT_EQ(status("RMSprop", 10, [&] { call("aten::add_", {}); }), Status::clean);
}

TEST_F(PerTensor, IsCleanWhereNoOtherFormExists) {
  EXPECT_EQ(status("LBFGS", 10, [&] { launch_update(); }), Status::clean);
}

// Ten passes in place take 70 µs a tensor, so a fused one takes 28, and its call 5.
TEST_F(PerTensor, SavesPassesAndTemporariesInsideAForeachOnACpu) {
  const auto foreach = [&] {
    for (const std::string name : {"lerp_", "mul_", "addcmul_", "sqrt", "add_", "addcdiv_"}) {
      call("aten::_foreach_" + name, {.ns = 0}, [&] {
        for (int tensor = 0; tensor < 10; ++tensor)
          call("aten::" + name, {.ns = name == "sqrt" ? 105'000 : 19'000});
        now_ns += 1;
      });
    }
  };
  ASSERT_EQ(status("Adam", 1, foreach), Status::finding);
  EXPECT_NEAR(found.saving_ns_per_step.value_or(0), 10 * (200'000 - 33'000), 200);
  EXPECT_THAT(found.fix, HasSubstr("in place of foreach=True"));
}

TEST_F(PerTensor, IsCleanWherePlainSgdPassesOnceAlready) {
  EXPECT_EQ(status("SGD", 10, [&] { call("aten::add_", {.ns = 100'000}); }), Status::clean);
}

TEST_F(PerTensor, IsCleanForCountingSteps) {
  EXPECT_EQ(status("Adam", 10, [&] { call("aten::add_", {.shapes = "[[],[]]"}); }), Status::clean);
}

class ZeroFill : public OperatorAnalysis {
 protected:
  void fill(std::initializer_list<std::string_view> tensors) {
    for (const auto shapes : tensors)
      call("aten::zero_", {.role = Role::fill, .shapes = shapes, .ns = 10});
  }
  void in_zero_grad(const std::function<void()>& work) {
    call("zero_grad", {.kind = Kind::range, .role = Role::zero_grad}, work);
  }
  void accumulate() {
    call("aten::mm", {});
    for (const auto* shapes : {"[[4,4]]", "[[4]]"}) {
      call("AccumulateGrad", {.kind = Kind::backward},
           [&] { call("aten::add_", {.role = Role::elementwise, .shapes = shapes, .ns = 30}); });
    }
  }
  Status status() { return judge("zero-grad-fill"); }
};

TEST_F(ZeroFill, SavesTheFillsAndOnlyTheFirstAdditions) {
  in_zero_grad([&] { fill({"[[4]]", "[[4,4]]"}); });
  accumulate();
  accumulate();
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(found.saving_ns_per_step, 2 * 10 + 2 * 30);
}

TEST_F(ZeroFill, FindsTheFillOfAList) {
  in_zero_grad([&] { call("aten::_foreach_zero_", {.ns = 15}); });
  accumulate();
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(found.saving_ns_per_step, 15 + 2 * 30);
}

TEST_F(ZeroFill, FindsFillsOutsideTheOptimizerByWhatIsAddedToThem) {
  fill({"[[4]]", "[[99]]", "[[4,4]]"});
  accumulate();
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(found.saving_ns_per_step, 2 * 10 + 2 * 30);
}

TEST_F(ZeroFill, IsCleanForABufferAndForNewTensors) {
  fill({"[[4]]"});
  in_zero_grad([&] { call("aten::zeros", {}, [&] { fill({"[[4,4]]"}); }); });
  accumulate();
  EXPECT_EQ(status(), Status::clean);
}

class Indexing : public OperatorAnalysis {
 protected:
  void loop(int turns, std::string_view shapes, Role role = Role::elementwise) {
    for (int turn = 0; turn < turns; ++turn) {
      call("aten::select", {.shapes = shapes, .sequence = turn, .line = 4});
      call("aten::select", {.shapes = shapes});
      call("aten::work", {.role = role});
    }
  }
  void iterate(int turns, std::string_view shapes, Role role = Role::elementwise) {
    call("aten::unbind", {.shapes = shapes, .line = 7}, [&] {
      for (int turn = 0; turn < turns; ++turn) call("aten::select", {.shapes = shapes});
    });
    for (int turn = 0; turn < turns; ++turn) {
      call("aten::work", {.role = role});
      call("aten::item", {});
    }
  }
  Status status() { return judge("elementwise-indexing"); }
};

TEST_F(Indexing, ALoopOverEmbeddingTablesIsNoFault) {
  for (int table = 0; table < 12; ++table) {
    call("aten::select", {.shapes = "[[256,12]]"});
    call("aten::embedding", {.role = Role::indexing, .shapes = "[[9999,32],[256]]"});
  }
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Indexing, LeavesOneTurnOfTheLoopAndOfItsBackwardPass) {
  loop(10, "[[10]]");
  call("aten::sum", {.ns = 5000});
  for (int turn = 9; turn >= 0; --turn)
    call("SelectBackward0", {.kind = Kind::backward, .sequence = turn});
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(found.observed_ns, 4000);
  EXPECT_EQ(found.saving_ns_per_step, 3600);
  EXPECT_EQ(found.location, "train.py:4");
}

TEST_F(Indexing, IsCleanAtNineTurns) {
  loop(9, "[[10]]");
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Indexing, FindsALoopThatBranches) {
  for (int turn = 0; turn < 60; ++turn) {
    call("aten::select", {.shapes = "[[60]]"});
    if (turn * turn % 61 < 30) call("aten::fill_", {});
  }
  EXPECT_EQ(status(), Status::finding);
}

TEST_F(Indexing, FindsALoopWithoutShapes) {
  loop(20, "");
  EXPECT_EQ(status(), Status::finding);
}

TEST_F(Indexing, FindsALoopOverShortRows) {
  loop(20, "[[20,100]]");
  EXPECT_EQ(status(), Status::finding);
}

TEST_F(Indexing, FindsAnIterationOverATensor) {
  iterate(10, "[[10]]");
  call("aten::sum", {.ns = 5000});
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(found.observed_ns, 100 + 10 * 300);
  EXPECT_EQ(found.location, "train.py:7");
}

TEST_F(Indexing, IsCleanForIterationsThatAreShortOrDoRealWork) {
  iterate(9, "[[9]]");
  iterate(20, "[[20,3,64,64]]");
  iterate(20, "[[20,8]]", Role::matmul);
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Indexing, IsCleanForWholeImages) {
  loop(20, "[[20,3,64,64]]");
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Indexing, IsCleanForARecurrentLayer) {
  loop(20, "[[20,8]]", Role::matmul);
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Indexing, IsCleanInsideAnOperatorOrTheLoader) {
  call("aten::unbind", {}, [&] { loop(20, "[[20]]"); });
  call("next", {.kind = Kind::range, .role = Role::loader_work}, [&] { loop(20, "[[20]]"); });
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Indexing, NeedsOperators) {
  kernel(10);
  EXPECT_EQ(status(), Status::not_checked);
}

}  // namespace
}  // namespace stepscope::analyzer
