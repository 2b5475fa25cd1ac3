#include <gmock/gmock.h>

#include "importers/formats.h"
#include "tests/support/temporary_folder.h"
#include "trace/model/job_layout.h"
#include "trace/model/model.h"

namespace stepscope::importers {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using trace::absent;
using trace::HealthCause;
using trace::Kind;

class Kineto : public testing::Test {
 protected:
  void add(std::string_view category, std::string_view name, std::string_view times,
           std::string_view arguments = "") {
    add_raw(R"("ph": "X", "pid": 1, "tid": 2, "cat": ")" + std::string{category} +
            R"(", "name": ")" + std::string{name} + "\", " + std::string{times} + R"(, "args": {)" +
            std::string{arguments} + '}');
  }

  void add_raw(const std::string& members) {
    events_ += (events_.empty() ? "{" : ",{") + members + '}';
  }

  const trace::RankEvents& load(const std::string& trailer = "") {
    const test::TemporaryFolder folder;
    const auto path = folder.write("trace", R"({"traceEvents": [)" + events_ + ']' + trailer + '}');
    trace::ModelBuilder builder;
    import_file(path, builder, {});
    model = std::move(builder).finish();
    return model.ranks.at(0);
  }

  const trace::Catalog& catalog() const { return model.catalog; }
  const trace::Source& source() const { return model.catalog.sources[trace::SourceId{}]; }

  trace::Model model;

 private:
  std::string events_;
};

TEST_F(Kineto, ReadsRecompilesFromTheCompilersRanges) {
  for (const std::string number : {"1", "2", "3"}) {
    const std::string start = R"("ts": )" + number;
    // The third is turned away before any attempt.
    if (number != "3") add("cpu_op", "compile_attempt_0", start + R"(05, "dur": 10)");
    add("cpu_op", "entire_frame_compile", start + R"(00, "dur": 50)");
    add("user_annotation", "entire_frame_compile_data: fn_name=f, compile_id=4/" + number,
        start + R"(01, "dur": 1)");
  }
  const std::vector<trace::Compile>& compiles = load().compiles;
  ASSERT_EQ(compiles.size(), 2);
  EXPECT_EQ(catalog()[compiles[1].function], "frame 4");
  EXPECT_EQ(compiles[1].action, trace::CompileAction::recompile);
  EXPECT_EQ(compiles[1].duration_ns, 50'000);
  EXPECT_TRUE(source().metadata.contains("runs_compiled_code"));
}

TEST_F(Kineto, KeepsShapesTypesStacksAndTheRest) {
  add("cpu_op", "aten::addmm", R"("ts": 1, "dur": 2)",
      R"("Input Dims": [[2, 3], []], "Input type": ["c10::BFloat16", "Scalar"], "Ev Idx": 4, "Sequence number": 9,
         "Call stack": "torch/nn/linear.py(9): forward;model.py(41): forward;train.py(3): main;", "Input Strides": [[3, 1], []])");
  const trace::Span& span = load().spans.at(0);
  const trace::Arguments& arguments = catalog()[span.arguments];
  EXPECT_EQ(catalog()[arguments.shapes], "[[2,3],[]]");
  EXPECT_EQ(catalog()[arguments.dtypes], R"(["bf16","Scalar"])");
  EXPECT_EQ(catalog()[arguments.extra], R"({"Input Strides":[[3,1],[]]})");
  EXPECT_THAT(std::string{catalog()[arguments.stack]},
              testing::EndsWith("forward\ntrain.py(3): main"));
  EXPECT_EQ(span.sequence, 9);
  const trace::Site& site = catalog()[span.site];
  EXPECT_EQ(site.role, trace::Role::matmul);
  EXPECT_EQ(catalog()[site.file], "model.py");
  EXPECT_EQ(site.line, 41U);
}

TEST_F(Kineto, TellsKindsApart) {
  add("python_function", "train.py(3): main", R"("ts": 1, "dur": 1)");
  add("python_function", "nn.Module: Linear_0", R"("ts": 2, "dur": 1)");
  add("cpu_op", "MmBackward0", R"("ts": 3, "dur": 1)", R"("Fwd thread id": 1)");
  add("user_annotation", "load", R"("ts": 4, "dur": 1)");
  add("xpu_runtime", "urEnqueue", R"("ts": 5, "dur": 1)");
  add("Trace", "PyTorch Profiler (0)", R"("ts": 0.5, "dur": 100)");
  std::vector<Kind> kinds;
  for (const trace::Span& span : load().spans) kinds.push_back(catalog()[span.site].kind);
  EXPECT_THAT(kinds,
              ElementsAre(Kind::frame, Kind::module, Kind::backward, Kind::range, Kind::runtime));
}

TEST_F(Kineto, StepsAreTheHostsProfilerRanges) {
  add("user_annotation", "ProfilerStep#12", R"("ts": 1700000000000000.001, "dur": 0.002)");
  add("gpu_user_annotation", "ProfilerStep#12", R"("ts": 1700000000000001, "dur": 5)");
  const trace::RankEvents& rank = load();
  ASSERT_EQ(rank.steps.size(), 1U);
  EXPECT_EQ(rank.steps[0].number, 12);
  EXPECT_EQ(rank.steps[0].duration_ns, 2);
  EXPECT_EQ(rank.gpu.at(0).start_ns, 999);
  EXPECT_TRUE(rank.spans.empty());
}

TEST_F(Kineto, ReadsOldSpellings) {
  add_raw(
      R"("ph": "X", "cat": "Kernel", "name": "k", "pid": 3, "tid": "stream 7", "ts": 5, "dur": 1, "args": {"external id": 4})");
  add_raw(
      R"("ph": "X", "cat": "Operator", "name": "op", "pid": 1, "tid": "25", "ts": 1, "dur": 1, "args": {"Input type": "['float']"})");
  const trace::RankEvents& rank = load();
  EXPECT_EQ(rank.gpu.at(0).stream, 7);
  EXPECT_EQ(rank.gpu[0].operator_id, 4);
  EXPECT_EQ(catalog().devices[rank.gpu[0].device].label(), "cuda:3");
  EXPECT_EQ(catalog().threads[rank.spans.at(0).thread].tid, 25);
  EXPECT_EQ(catalog()[catalog()[rank.spans[0].arguments].dtypes], R"(["f32"])");
}

TEST_F(Kineto, FindsTheOperatorWhenTheExternalIdIsOnlyTheCorrelation) {
  add("cpu_op", "aten::linear", R"("ts": 1, "dur": 20)", R"("External id": 1)");
  add("cpu_op", "aten::mm", R"("ts": 2, "dur": 10)", R"("External id": 2)");
  add("cpu_op", "aten::unrelated", R"("ts": 50, "dur": 1)", R"("External id": 77)");
  add("kernel", "k", R"("ts": 30, "dur": 1)", R"("External id": 77, "correlation": 77)");
  add("cuda_runtime", "cudaLaunchKernel", R"("ts": 3, "dur": 1)",
      R"("External id": 77, "correlation": 77)");
  EXPECT_EQ(load().gpu.at(0).operator_id, 2);
}

TEST_F(Kineto, CountsWhatIsLost) {
  for (const std::string id : {"1", "2", "3"}) {
    add("cuda_runtime", "cudaLaunchKernel", R"("ts": 1, "dur": 1)", R"("correlation": )" + id);
  }
  add("kernel", "untimed", R"("ts": 0, "dur": 1)", R"("correlation": 1)");
  add("kernel", "backwards", R"("ts": 5, "dur": -1)");
  add("kernel", "instant", R"("ts": 5, "dur": 0)", R"("correlation": 2)");
  EXPECT_EQ(load().gpu.size(), 1U);
  EXPECT_THAT(source().health,
              ElementsAre(FieldsAre(HealthCause::unusable_times, 2, testing::_, testing::_),
                          FieldsAre(HealthCause::kernels_missing, 1, testing::_, testing::_)));
}

TEST_F(Kineto, AppliesAHeaderThatComesLast) {
  add("kernel", "k", R"("ts": 5, "dur": 1)", R"("device": 1)");
  const trace::RankEvents& rank =
      load(R"(, "distributedInfo": {"rank": 6, "world_size": 8}, "baseTimeNanoseconds": 70,
      "deviceProperties": [{"id": 1, "name": "NVIDIA L4", "computeMajor": 8, "computeMinor": 9}])");
  EXPECT_EQ(rank.rank, 6);
  EXPECT_EQ(source().clock_base_ns, 70);
  const trace::Device& gpu = catalog().devices[rank.gpu.at(0).device];
  EXPECT_EQ(gpu.name, "NVIDIA L4");
  EXPECT_EQ(gpu.capability, 89);
}

TEST_F(Kineto, NotesTheGroupsOfItsHeaderAndOfItsCollectives) {
  const auto collective = [&](const std::string& name, const std::string& ranks) {
    add("kernel", "ncclDevKernel", R"("ts": 5, "dur": 1)",
        R"("Process Group Name": ")" + name + R"(", "Process Group Ranks": ")" + ranks +
            R"(", "Process Group Description": "late", "Group size": 64)");
  };
  collective("2", "[]");
  collective("2", "[0, 8, 16, ..., 504]");
  collective("3", "[0, 1]");
  const trace::RankEvents& rank = load(R"(, "distributedInfo": {"world_size": 512, "pg_config": [
      {"pg_name": "0", "pg_desc": "default_pg", "pg_size": 512, "ranks": []},
      {"pg_name": "1", "pg_desc": "mesh_tp", "pg_size": 3, "ranks": [2, 0, 1]}, 7]})");
  std::vector<std::string> groups;
  const trace::JobLayout layout = read_layout(catalog(), rank.sources);
  groups.reserve(layout.groups.size());
  for (const trace::ProcessGroup& group : layout.groups)
    groups.push_back(group.name + ' ' + group.description + ' ' + group.ranks.text());
  EXPECT_THAT(groups,
              ElementsAre("0 default_pg 0-511", "1 mesh_tp 0-2", "2 late 0-504/8", "3 late "));
}

TEST_F(Kineto, DoesNotTakeAnAmdGpuForAHopper) {
  add("cuda_runtime", "hipMalloc", R"("ts": 1, "dur": 1)");
  load(R"(, "deviceProperties": [{"id": 0, "name": "", "computeMajor": 9, "computeMinor": 0}])");
  EXPECT_EQ(catalog().devices[trace::DeviceId{}].vendor, "amd");
  EXPECT_EQ(catalog().devices[trace::DeviceId{}].capability, absent);
}

TEST_F(Kineto, ReadsMemoryEvents) {
  add_raw(
      R"("ph": "i", "name": "[memory]", "ts": 1, "args": {"Device Type": 1, "Device Id": 2, "Addr": 64,
             "Bytes": -512, "Total Allocated": 1024, "Total Reserved": 4096})");
  add_raw(
      R"("ph": "i", "name": "[memory]", "ts": 2, "args": {"Device Type": 0, "Device Id": -1, "Bytes": 8, "Total Reserved": 0})");
  const auto& memory = load().memory;
  ASSERT_EQ(memory.size(), 2U);
  EXPECT_EQ(memory[0].action, trace::MemoryAction::free);
  EXPECT_EQ(std::tie(memory[0].bytes, memory[0].total_bytes, memory[0].reserved_bytes),
            std::tuple(512, 1024, 4096));
  EXPECT_EQ(catalog().devices[memory[0].device].label(), "cuda:2");
  EXPECT_EQ(catalog().devices[memory[1].device].label(), "cpu");
  EXPECT_EQ(memory[1].reserved_bytes, absent);
}

TEST_F(Kineto, ReadsPairsAndCounters) {
  add_raw(R"("ph": "B", "name": "load", "ts": 0, "tid": 1)");
  add_raw(R"("ph": "C", "name": "power", "ts": 1, "args": {"watts": 250.5})");
  add_raw(R"("ph": "E", "ts": 4, "tid": 1)");
  const trace::RankEvents& rank = load();
  EXPECT_EQ(rank.spans.at(0).duration_ns, 4000);
  EXPECT_EQ(rank.counters.at(0).value, 250.5);
}

}  // namespace
}  // namespace stepscope::importers
