#include "importers/nsight/operator_label.h"
#include "importers/nsight/step_ranges.h"
#include "tests/importers/nsight_export.h"
#include "trace/model/job_layout.h"

namespace stepscope::importers {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using trace::absent;
using trace::HealthCode;
using trace::Kind;
using trace::Role;

TEST_F(NsightExport, KernelHasItsNameShapeCallAndGpu) {
  strings("(1, 'ampere_sgemm_64x64_nn'), (2, 'cudaLaunchKernel_v7000'), (3, 'trainer')");
  table("CUPTI_ACTIVITY_KIND_KERNEL",
        "start, end, globalPid, deviceId, streamId, correlationId, demangledName, gridX, gridY, "
        "gridZ",
        "(30, 70, $A, 0, 7, 5, 1, 4, 2, 1)");
  calls("(10, 20, $A + 101, 5, 2)");
  table("ThreadNames", "nameId, globalTid", "(3, $A + 101), (3, $B + 200)");
  table("TARGET_INFO_GPU", "id, name, totalMemory, computeMajor, computeMinor",
        "(0, 'Hidden', 1, 7, 0), (1, 'NVIDIA A10', 4096, 8, 6)");
  table("TARGET_INFO_CUDA_DEVICE", "pid, cudaId, gpuId", "(100, 0, 1)");
  table("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", "(1700000000000000000)");

  const trace::RankEvents& rank = load();
  const trace::GpuEvent& kernel = rank.gpu.at(0);
  EXPECT_EQ(model.origin_ns, 1700000000000000010);
  EXPECT_EQ(kernel.start_ns, 20);
  EXPECT_EQ(kernel.duration_ns, 40);
  EXPECT_EQ(kernel.stream, 7);
  EXPECT_EQ(kernel.correlation, rank.spans.at(0).correlation);
  EXPECT_EQ(catalog()[kernel.site].precision, trace::Precision::fp32);
  EXPECT_EQ(catalog()[catalog()[kernel.arguments].extra], R"({"grid":[4,2,1]})");
  EXPECT_THAT(names(rank.spans), ElementsAre("cudaLaunchKernel"));
  EXPECT_THAT(catalog().threads[rank.spans[0].thread], FieldsAre(testing::_, 100, 101, "trainer"));
  EXPECT_EQ(catalog().devices[kernel.device].name, "NVIDIA A10");
  EXPECT_EQ(catalog().devices[kernel.device].capability, 86);
  EXPECT_EQ(catalog().devices[kernel.device].memory_bytes, 4096);
  EXPECT_TRUE(source().health.empty());
  EXPECT_EQ(source().metadata.at("rank_is_assumed"), "true");
}

TEST_F(NsightExport, CopiesFillsAndGraphsAreNamed) {
  table("CUPTI_ACTIVITY_KIND_MEMCPY", "start, end, globalPid, bytes, copyKind, srcKind, dstKind",
        "(1, 2, $A, 64, 1, 0, 2), (2, 3, $A, 8, 2, 2, 1), (3, 4, $A, 8, 11, 0, 0),"
        "(4, 5, $A, 8, 8, NULL, 99)");
  table("CUPTI_ACTIVITY_KIND_MEMSET", "start, end, globalPid, bytes, memKind", "(5, 6, $A, 4, 2)");
  table("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "start, end, globalPid, graphId", "(6, 9, $A, 4)");
  const trace::RankEvents& rank = load();
  EXPECT_THAT(names(rank.gpu),
              ElementsAre("Memcpy HtoD (Pageable -> Device)", "Memcpy DtoH (Device -> Pinned)",
                          "Page migration (Host -> Device)", "Memcpy DtoD (Unknown -> Unknown)",
                          "Memset (Device)", "CUDA graph 4"));
  EXPECT_EQ(catalog()[rank.gpu[0].arguments].bytes, 64);
  EXPECT_EQ(catalog()[rank.gpu[5].site].kind, Kind::graph);
}

TEST_F(NsightExport, WaitNamesTheLatestRecordOfItsEventInItsProcess) {
  kernels("(1, 2, $A, 0, 7, 1, 'k'), (1, 3, $B, 1, 7, 1, 'k')");
  table("CUPTI_ACTIVITY_KIND_CUDA_EVENT", "globalPid, eventId, correlationId, streamId",
        "($A, 1, 2, 7), ($A, 1, 3, 8), ($B, 1, 4, 9), ($A, 1, 6, 7)");
  table("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
        "start, end, globalPid, streamId, correlationId, eventId, syncType",
        "(3, 4, $A, 20, 5, 1, 0), (4, 5, $A, 7, 7, 4294967295, 0),"
        "(5, 6, $A, 4294967295, 8, 4294967295, 0), (6, 7, $A, 4294967295, 9, 2, 0)");
  const trace::RankEvents& rank = load();
  EXPECT_THAT(names(rank.gpu),
              ElementsAre("k", "Stream Wait Event", "Stream Sync", "Context Sync", "Event Sync"));
  EXPECT_EQ(rank.gpu[1].waits_for, 3);
  EXPECT_EQ(catalog()[catalog()[rank.gpu[1].arguments].extra], R"({"wait_on_stream":8})");
  EXPECT_EQ(rank.gpu[4].waits_for, absent);
}

TEST_F(NsightExport, ProcessesAreRanksInTheOrderOfTheirGpus) {
  kernels("(5, 6, $A, 1, 7, 1, 'a'), (5, 7, $B, 0, 7, 1, 'b')");
  calls(
      "(1, 2, $A, 1, 'cudaLaunchKernel'), (1, 2, $B, 1, 'cudaLaunchKernel'),"
      "(3, 4, $B, 2, 'cudaLaunchKernel')");
  ranges("(1, 9, 300 << 24, 'decode')");
  table("PROFILER_OVERHEAD", "start, end, globalTid, nameId",
        "(7, 8, $A, 'flush'), (7, 8, 400 << 24, 'in a shell')");
  load();
  ASSERT_EQ(model.ranks.size(), 2);
  EXPECT_THAT(names(model.ranks[0].gpu), ElementsAre("b"));
  EXPECT_THAT(names(model.ranks[0].spans), testing::Contains("decode"));
  EXPECT_THAT(names(model.ranks[1].spans), ElementsAre("cudaLaunchKernel", "flush"));
  EXPECT_EQ(catalog().sources.size(), 3);
  EXPECT_EQ(health(HealthCode::missing_gpu_records), 1);
}

TEST_F(NsightExport, LauncherOrMpiTellsTheRank) {
  kernels("(5, 6, $A, 0, 7, 1, 'a')");
  table("TARGET_INFO_SYSTEM_ENV", "name, value",
        "('DeviceEnvironment', 'LOCAL_RANK=1;SLURM_PROCID=0;RANK=3;WORLD_SIZE=4')");
  EXPECT_EQ(load().rank, 3);
  EXPECT_EQ(source().world_size, 4);
  EXPECT_FALSE(source().metadata.contains("rank_is_assumed"));

  run("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (5, 7, $B, 1, 7, 1, 'b')");
  EXPECT_EQ(load().rank, 6);

  table("MPI_RANKS", "globalTid, rank", "($A + 100, 9), ($B + 200, 8)");
  table("MPI_COLLECTIVES_EVENTS", "start, end, globalTid, textId", "(1, 4, $B, 'MPI_Allreduce')");
  const trace::RankEvents& first = load();
  EXPECT_EQ(first.rank, 8);
  EXPECT_EQ(catalog()[first.spans.at(0).site].role, Role::collective);
}

TEST_F(NsightExport, AnMpiCollectiveHasItsCommunicatorAndSize) {
  table("NVTX_EVENTS", "start, end, eventType, globalTid, text", "(5, 6, 59, $A, 'later')");
  table("MPI_COMMUNICATORS", "commUid, size, members", "(7, 2, '0,2'), (8, 2, '1,3')");
  table("MPI_COLLECTIVES_EVENTS", "start, end, globalTid, textId, commUid, size",
        "(1, 4, $A, 'MPI_Allreduce', 7, 64)");
  const trace::RankEvents& rank = load();
  const trace::Arguments& labels = catalog()[rank.spans.at(0).arguments];
  EXPECT_EQ(labels.bytes, 64);
  EXPECT_EQ(catalog()[labels.extra], R"({"Process Group Name":"7"})");
  EXPECT_THAT(read_layout(catalog(), rank.sources).groups,
              ElementsAre(trace::ProcessGroup{"7", "", trace::RankSet{{0, 2}}}));
}

TEST_F(NsightExport, NvtxHasDomainsRegisteredStringsAndMarks) {
  strings("(1, 'registered')");
  table("NVTX_EVENTS", "start, end, eventType, globalTid, text, textId, domainId",
        "(-5, 9, 59, $A, NULL, 1, 0), (2, 3, 60, $A, 'load', NULL, 1), (4, NULL, 34, $A, 'here', "
        "NULL, 0),"
        "(5, 6, 59, $A, 'ncclSend', NULL, 2), (7, NULL, 59, $A, 'never closed', NULL, 0),"
        "(8, NULL, 75, $A, 'io', NULL, 1), (8, NULL, 75, $A, 'NCCL', NULL, 2),"
        "(8, NULL, 39, $A, 'main', NULL, 0)");
  const trace::RankEvents& rank = load();
  EXPECT_THAT(names(rank.spans), ElementsAre("registered", "io:load", "here", "NCCL:ncclSend"));
  EXPECT_EQ(catalog()[rank.spans[2].site].kind, Kind::mark);
  EXPECT_FALSE(trace::is_operation(catalog()[rank.spans[3].site].kind));
  EXPECT_EQ(catalog().threads[rank.spans[0].thread].name, "main");
  EXPECT_EQ(health(HealthCode::invalid_time), 1);
  EXPECT_EQ(source().framework, "");
}

TEST_F(NsightExport, PytorchLabelsBecomeOperators) {
  ranges(
      "(1, 2, $A, 'aten::mm, seq = 7, op_id = 3, sizes = [[2, 3], [3, 4]], input_op_ids = "
      "[(1,0)]')");
  const trace::Span& span = load().spans.at(0);
  EXPECT_EQ(catalog().name(span.site), "aten::mm");
  EXPECT_EQ(catalog()[span.site].role, Role::matmul);
  EXPECT_EQ(span.sequence, 7);
  EXPECT_EQ(catalog()[catalog()[span.arguments].shapes], "[[2,3],[3,4]]");
  EXPECT_EQ(catalog()[span.arguments].flops, 48);
  EXPECT_EQ(source().framework, "pytorch");
}

TEST(OperatorLabel, TellsOperatorsFromRanges) {
  const auto kind = [](std::string_view label) {
    return nsight::parse_operator_label(label)
        .value_or(nsight::OperatorLabel{.kind = Kind::mark})
        .kind;
  };
  EXPECT_EQ(kind("c10d::allreduce_, op_id = 1"), Kind::op);
  EXPECT_EQ(kind("BeforeBackwardHook, seq = 2, op_id = 1"), Kind::op);
  EXPECT_EQ(kind("MmBackward0, seq = 2, op_id = 1"), Kind::backward);
  EXPECT_EQ(kind("Backward, op_id = 1"), Kind::range);
  EXPECT_EQ(kind("FSDP::pre_forward (a, b), op_id = 1"), Kind::range);
  EXPECT_EQ(kind(", op_id = 1"), Kind::range);
  EXPECT_EQ(kind("forward"), Kind::mark);
}

TEST(OperatorLabel, KeepsOnlyWellFormedShapes) {
  const auto shapes = [](const std::string& sizes) {
    return nsight::parse_operator_label("f, sizes = " + sizes)
        .value_or(nsight::OperatorLabel{})
        .shapes;
  };
  EXPECT_EQ(shapes("[[[1], [20, 3]], []], more"), "[[[1],[20,3]],[]]");
  for (const char* bad : {"[[1, 2]", "[[1,]]", "[[1 2]]", "[[[[1]]]]", "[x]", "]", "7", "[[1][2]]"})
    EXPECT_EQ(shapes(bad), "") << bad;
}

TEST(StepName, IsAWordForAStepAndPerhapsANumber) {
  for (const char* name : {"step", "Iteration 12", "iter_3", "train_step", "loop.training_step#4"})
    EXPECT_TRUE(nsight::step_name(name)) << name;
  for (const char* name : {"", "7", "optimizer.step", "optimizer step", "Warm-up Step 1", "steps"})
    EXPECT_FALSE(nsight::step_name(name)) << name;
}

TEST_F(NsightExport, ProfilerStepsWinOverOtherNames) {
  ranges("(1, 9, $A, 'ProfilerStep#5, op_id = 1'), (1, 4, $A, 'iter 0'), (4, 9, $A, 'iter 1')");
  const trace::RankEvents& rank = load();
  ASSERT_EQ(rank.steps.size(), 1);
  EXPECT_EQ(rank.steps[0].number, 5);
  EXPECT_THAT(names(rank.spans), ElementsAre("iter 0", "iter 1"));
}

TEST_F(NsightExport, RangesThatFillTheLoopAreItsSteps) {
  ranges("(8, 9, $A, 'step'), (18, 19, $A, 'step'), (28, 29, $A, 'step')");
  EXPECT_TRUE(load().steps.empty());

  run("INSERT INTO NVTX_EVENTS VALUES (1, 10, $A, 'batch 7'), (11, 20, $A, 'batch 8')");
  EXPECT_EQ(load().steps.at(1).number, 8);
  EXPECT_THAT(source().step_sources, ElementsAre(FieldsAre("NVTX range batch", 2)));

  run("INSERT INTO NVTX_EVENTS VALUES (21, 30, $A, 'batch 0')");
  EXPECT_EQ(load().steps.at(2).number, 2);
}

TEST_F(NsightExport, MemoryOfTheGpuIsKept) {
  kernels("(5, 6, $A, 0, 7, 1, 'a')");
  table("CUDA_GPU_MEMORY_USAGE_EVENTS",
        "start, globalPid, deviceId, address, bytes, memKind, memoryOperationType",
        "(1, $A, 0, 16, 512, 2, 0), (2, $A, 0, 32, 64, 1, 0), (9, $A, 0, 16, 512, 2, 1)");
  const trace::RankEvents& rank = load();
  ASSERT_EQ(rank.memory.size(), 2);
  EXPECT_EQ(rank.memory[0].bytes, 512);
  EXPECT_EQ(rank.memory[0].action, trace::MemoryAction::allocate);
  EXPECT_EQ(rank.memory[1].action, trace::MemoryAction::free);
  EXPECT_EQ(rank.memory[1].device, rank.gpu.at(0).device);
}

TEST_F(NsightExport, ColumnsMayBeMissingOrOfAnotherType) {
  table("StringIds", "id TEXT, value", "('4', 'short')");
  table("CUPTI_ACTIVITY_KIND_KERNEL", "START TEXT, end REAL, shortName", "('10', 25.0, 4)");
  calls("(1, 2, $A + 100, NULL, NULL)");
  const trace::RankEvents& rank = load();
  EXPECT_THAT(names(rank.gpu), ElementsAre("short"));
  EXPECT_EQ(rank.gpu[0].duration_ns, 15);
  EXPECT_EQ(catalog().sources.size(), 1);
  EXPECT_EQ(source().metadata.at("clock"), "unanchored");
}

TEST_F(NsightExport, TimesMayCountFrom1970) {
  table("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", "(1700000000000000000)");
  kernels("(1700000000000000005, 1700000000000000006, $A, 0, 7, 1, 'a')");
  load();
  EXPECT_EQ(model.origin_ns, 1700000000000000005);
}

TEST_F(NsightExport, WithoutEventsThereIsStillASourceWithAGpu) {
  strings("(1, 'unused')");
  table("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", "(1700000000000000000)");
  EXPECT_EQ(load().count(), 0);
  EXPECT_EQ(catalog().devices.size(), 1);
}

}  // namespace
}  // namespace stepscope::importers
