#include "tests/analyzer/ranks/nccl_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view redundant = "redundant-all-reduce";
constexpr std::string_view exposed = "exposed-communication";

void ddp_pass(NcclRank& rank, bool reduces, std::int64_t elements = 1 << 24) {
  std::int64_t product = 0;
  rank.range("DistributedDataParallel.forward", [&] { product = rank.product(5); });
  rank.backward(product, 10);
  rank.hook([&] {
    if (!reduces) return;
    rank.op("torch::distributed::reducer::mul_out", [&] { rank.kernel("elementwise_kernel", 1); });
    rank.collective("allreduce", 7, elements);
  });
}

void fsdp_pass(NcclRank& rank, int units, bool gathers_again, std::int64_t elements = 1 << 24,
               std::string_view dtype = "Float") {
  const auto gather = [&] {
    rank.range("FSDP::all_gather", [&] { rank.collective("_allgather_base", 2, elements, dtype); });
    rank.range("FSDP::all_gather_copy_out", [&] { rank.kernel("split_with_sizes_copy", 0.5); });
  };
  rank.range("FSDP::root_pre_forward", [] {});
  std::vector<std::int64_t> products;
  for (int unit = 0; unit < units; ++unit) {
    gather();
    products.push_back(rank.product(3));
  }
  for (const std::int64_t product : products | std::views::reverse) {
    if (gathers_again) rank.node("FSDPHook", product, gather);
    rank.backward(product, 6);
    rank.node("RegisterPostBackwardFunctionBackward", product, [&] {
      rank.range("FSDP::post_backward_reduce",
                 [&] { rank.collective("_reduce_scatter_base", 2, elements, dtype); });
    });
  }
}

std::int64_t redistribute(NcclRank& rank, std::string_view collective, double ms) {
  return rank.function("Redistribute", [&] {
    if (ms > 0) rank.collective(collective, ms);
  });
}

using RedundantAllReduce = NcclJob;

TEST_F(RedundantAllReduce, DdpSavesTheEarlierReductionsAndTheirCopies) {
  steps_of([](NcclRank& rank) {
    for (int micro = 0; micro < 4; ++micro) ddp_pass(rank, true);
  });
  EXPECT_EQ(report().findings.at(0).rule, redundant);
  EXPECT_THAT(finding_of(redundant).saving_ns_per_step, is_near_ms(3 * (7 + 1)));
  EXPECT_THAT(finding_of(redundant).fix, HasSubstr("model.no_sync()"));
  EXPECT_EQ(status_of(exposed), Status::clean);
}

TEST_F(RedundantAllReduce, AllRanksSaveThemTogether) {
  for (const int number : {0, 1}) {
    NcclRank& rank = add_rank(number, 2);
    for (int micro = 1; micro <= 12; ++micro) {
      ddp_pass(rank, true);
      if (micro % 2 == 0) rank.update();
      rank.end_step();  // Each micro-batch is marked.
    }
  }
  EXPECT_THAT(std::optional{report().plan.stages.at(0).saving_ns}, is_near_ms(4));
  EXPECT_EQ(report().findings.at(0).rule, redundant);
}

TEST_F(RedundantAllReduce, NoSyncIsClean) {
  steps_of([](NcclRank& rank) {
    for (int micro = 0; micro < 4; ++micro) ddp_pass(rank, micro == 3);
  });
  EXPECT_EQ(status_of(redundant), Status::clean);
}

TEST_F(RedundantAllReduce, TwoModelsWithTheirOwnOptimizersAreClean) {
  steps_of([](NcclRank& rank) {
    ddp_pass(rank, true);
    ddp_pass(rank, true);
    rank.update();
  });
  EXPECT_EQ(status_of(redundant), Status::clean);
}

TEST_F(RedundantAllReduce, TwoModelsOfDifferentSizesAreClean) {
  steps_of([](NcclRank& rank) {
    ddp_pass(rank, true);
    ddp_pass(rank, true, 1 << 20);
  });
  EXPECT_EQ(status_of(redundant), Status::clean);
}

TEST_F(RedundantAllReduce, ActivationsAndALossAreNoGradients) {
  steps_of([](NcclRank& rank) {
    for (int micro = 0; micro < 4; ++micro) {
      const std::int64_t input = rank.function("Enter", [] {});
      const std::int64_t product = rank.product(5);
      rank.function("Leave", [&] { rank.collective("allreduce", 4); });
      rank.backward(product, 10);
      rank.node("EnterBackward", input, [&] { rank.collective("allreduce", 4); });
      rank.collective("allreduce", 1, 1);
    }
  });
  EXPECT_EQ(status_of(redundant), Status::clean);
  EXPECT_THAT(finding_of(exposed).fix, AllOf(HasSubstr("divided layers"), Not(HasSubstr("DDP"))));
}

TEST_F(RedundantAllReduce, TheLoopsOwnReductionsCount) {
  steps_of([](NcclRank& rank) {
    for (int micro = 0; micro < 2; ++micro) {
      rank.backward(rank.product(5), 10);
      rank.collective("allreduce", 6);
    }
  });
  EXPECT_THAT(finding_of(redundant).saving_ns_per_step, is_near_ms(6));
  EXPECT_THAT(finding_of(redundant).fix, HasSubstr("after the last micro-batch"));
}

TEST_F(RedundantAllReduce, FsdpIsToldWhatTheCureCosts) {
  steps_of([](NcclRank& rank) {
    for (int micro = 0; micro < 2; ++micro) fsdp_pass(rank, 2, false);
  });
  EXPECT_THAT(finding_of(redundant).saving_alone_ns_per_step, is_near_ms(2 * 2));
  EXPECT_THAT(finding_of(redundant).fix,
              AllOf(HasSubstr("set_requires_gradient_sync(False)"), HasSubstr("128 MiB")));
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("set_reshard_after_backward(False)"));
}

TEST_F(RedundantAllReduce, ATrainerIsToldInItsOwnWords) {
  steps_of([](NcclRank& rank) {
    rank.range("[pl][profile]run_training_batch", [] {});
    for (int micro = 0; micro < 2; ++micro) ddp_pass(rank, true);
  });
  EXPECT_THAT(finding_of(redundant).fix, HasSubstr("accumulate_grad_batches"));
}

using ExposedCommunication = NcclJob;

TEST_F(ExposedCommunication, DdpIsToldToSend16Bits) {
  steps_of([](NcclRank& rank) { ddp_pass(rank, true); });
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("bf16_compress_hook"));
  EXPECT_THAT(finding_of(exposed).saving_ns_per_step, is_near_ms(3.5));
}

TEST_F(ExposedCommunication, FsdpNeedNotGatherAgain) {
  steps_of([](NcclRank& rank) { fsdp_pass(rank, 3, true); });
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("reshard_after_forward=False"));
  EXPECT_THAT(finding_of(exposed).saving_alone_ns_per_step, is_near_ms(3 * 2.5));
}

TEST_F(ExposedCommunication, FsdpIn16BitsIsToldToPrefetch) {
  steps_of([](NcclRank& rank) { fsdp_pass(rank, 3, false, 1 << 24, "BFloat16"); });
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("set_modules_to_forward_prefetch"));
  EXPECT_TRUE(finding_of(exposed).doubt);
}

TEST_F(ExposedCommunication, SmallUnitsOfFsdpAreJoined) {
  steps_of([](NcclRank& rank) { fsdp_pass(rank, 12, false, 1000); });
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("fewer and larger modules"));
}

TEST_F(ExposedCommunication, TinyReductionsBecomeOne) {
  steps_of([](NcclRank& rank) {
    rank.backward(rank.product(5), 10);
    for (int tensor = 0; tensor < 40; ++tensor) rank.collective("allreduce", 0.25, 1000);
  });
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("into one tensor"));
  EXPECT_THAT(finding_of(exposed).saving_ns_per_step, is_near_ms(38 * 0.25));
}

TEST_F(ExposedCommunication, TwoDividedLayersNeedNoGatherBetweenThem) {
  steps_of([](NcclRank& rank) {
    const std::int64_t first = rank.product(3);
    redistribute(rank, "allgather", 4);
    const std::int64_t split = redistribute(rank, "", 0);
    const std::int64_t second = rank.product(3);
    redistribute(rank, "allreduce", 1);
    rank.backward(second, 6);
    rank.node("RedistributeBackward", split, [&] { rank.collective("allgather", 4); });
    rank.backward(first, 6);
  });
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("RowwiseParallel()"));
  EXPECT_THAT(finding_of(exposed).saving_ns_per_step, is_near_ms(8));
}

TEST_F(ExposedCommunication, WhatLiesBetweenTwoDividedLayersThenWorksOnAShard) {
  NcclRank& rank = add_rank(0, 4);
  for (int step = 0; step < 6; ++step) {
    const std::int64_t first = rank.product(3);
    redistribute(rank, "allgather", 8);
    const std::int64_t relu = rank.function("aten::relu", [&] { rank.kernel("relu_kernel", 4); });
    rank.function("Redistribute", [&] { rank.kernel("direct_copy_kernel", 2); });
    const std::int64_t second = rank.product(3);
    redistribute(rank, "allreduce", 1);
    rank.backward(second, 6);
    rank.node("ReluBackward0", relu, [&] { rank.kernel("threshold_kernel", 8); });
    rank.backward(first, 6);
    rank.update();
    rank.end_step();
  }
  EXPECT_THAT(finding_of(exposed).saving_alone_ns_per_step, is_near_ms(8 + 2 + 0.75 * (4 + 8)));
}

TEST_F(ExposedCommunication, ASoundPlanIsNotToldToPairItsLayers) {
  steps_of([](NcclRank& rank) {
    for (int block = 0; block < 2; ++block) {
      rank.product(3);
      rank.product(3);
      redistribute(rank, "allreduce", 4);
    }
    const std::int64_t head = rank.product(3);
    redistribute(rank, "allgather", 4);
    rank.backward(head, 30);
  });
  EXPECT_THAT(finding_of(exposed).fix, Not(HasSubstr("RowwiseParallel")));
}

TEST_F(ExposedCommunication, ABarrierAndALoggedLossCanGo) {
  steps_of([](NcclRank& rank) {
    rank.backward(rank.product(5), 10);
    rank.collective("allreduce", 2, 1);
    rank.collective("barrier", 3, 1);
  });
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("only logged"));
  EXPECT_THAT(finding_of(exposed).saving_ns_per_step, is_near_ms(5));
}

TEST_F(ExposedCommunication, WhatOnlyOneStepSendsIsNoHabit) {
  int step = 0;
  steps_of([&](NcclRank& rank) {
    if (++step == 3)
      rank.range("DistributedDataParallel.forward", [&] { rank.collective("broadcast", 0.1, 8); });
    rank.backward(rank.product(5), 10);
    if (step != 2) rank.collective("barrier", 5, 1);
  });
  EXPECT_THAT(finding_of(exposed).summary, HasSubstr("at a barrier 1 time a step"));
  EXPECT_THAT(finding_of(exposed).fix, Not(HasSubstr("broadcast_buffers")));
}

TEST_F(ExposedCommunication, ExpertsAreToldNothingOfBuckets) {
  steps_of([](NcclRank& rank) {
    rank.kernel("void deep_ep::intranode::dispatch<8, 768>(int4*)", 3);
    rank.product(5);
    rank.kernel("a2a_combine_send_kernel", 3);
  });
  EXPECT_THAT(finding_of(exposed).fix, HasSubstr("dispatch and combine"));
  EXPECT_EQ(status_of("pipeline-bubble"), Status::clean);
}

TEST_F(ExposedCommunication, TheNormOfShardedGradientsIsOfNoDividedLayer) {
  steps_of([](NcclRank& rank) {
    fsdp_pass(rank, 1, false);
    rank.op("Redistribute", [&] { rank.collective("allreduce", 20, 1); });
  });
  EXPECT_THAT(finding_of(exposed).fix, Not(HasSubstr("layers")));
}

using WrappersOnTheHost = NcclJob;

TEST_F(WrappersOnTheHost, DTensorsDispatchIsNoOperatorOnACpu) {
  steps_of([](NcclRank& rank) {
    for (int layer = 0; layer < 4; ++layer) {
      rank.op("PythonSubclass", [&] {
        rank.think(2);
        rank.product(0.1);
      });
    }
    redistribute(rank, "allreduce", 0.1);
  });
  EXPECT_THAT(finding_of("host-code").fix, HasSubstr("Compile the model"));
}

TEST_F(WrappersOnTheHost, FsdpsHooksCallForLargerUnits) {
  steps_of([](NcclRank& rank) {
    for (int unit = 0; unit < 4; ++unit) {
      rank.range("FSDP::all_gather", [&] {
        rank.think(2);
        rank.collective("_allgather_base", 0.1);
      });
      rank.product(0.1);
    }
  });
  EXPECT_THAT(finding_of("host-code").fix, HasSubstr("fewer and larger modules"));
}

}  // namespace
}  // namespace stepscope::analyzer
