#include <gmock/gmock.h>

#include "base/output_file.h"
#include "tests/support/temporary_folder.h"
#include "tests/viewer/sketched_job.h"
#include "trace/store/writer.h"
#include "viewer/model/call_tree.h"
#include "viewer/model/compile_log.h"
#include "viewer/model/job_words.h"
#include "viewer/model/live_memory.h"
#include "viewer/model/loading.h"
#include "viewer/model/rank_grid.h"
#include "viewer/model/table_view.h"
#include "viewer/model/timeline/details.h"
#include "viewer/model/timeline/flows.h"
#include "viewer/model/timeline/range_statistics.h"
#include "viewer/model/timeline/search.h"

namespace stepscope::viewer {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Opened : public testing::Test {
 protected:
  EventRef first(std::string name) const {
    return Search{*document, std::move(name)}.from_time(0, Direction::next).value();
  }
  static std::string text_of(const outline::Table& table) { return TableView{table}.as_text(); }

  std::unique_ptr<Document> document = sketched_job();
  const RankView& rank = document->ranks.front();
};

TEST_F(Opened, HasATrackForEachKindOfEvent) {
  std::vector<std::string> names;
  for (const Track& track : rank.tracks->all) names.push_back(track.name);
  EXPECT_THAT(names, ElementsAre("Steps", "Compiles", "main", "cuda:0 stream 7", "cuda:0 stream 9",
                                 "Memory on cpu", "loss %n"));
  EXPECT_EQ(document->extent, (Interval{0, sketched_steps * ms}));
}

TEST_F(Opened, AKernelTellsOfItsOperatorAndItsRate) {
  EXPECT_THAT(details_of(*document, first("gemm")).as_text(),
              AllOf(StartsWith("Gemm<%s##\uFFFD\\x0a>\n"), HasSubstr("Duration: 200 µs"),
                    HasSubstr("Launched: 10.0 µs earlier"), HasSubstr("Shapes: [[8,4],[4,2]]"),
                    HasSubstr("Module: encoder"), HasSubstr("Source line: model.py:41"),
                    HasSubstr("Achieved rate: 2.00 TFLOP/s")));
}

TEST_F(Opened, ArrowsRunFromOperatorToLaunchToKernel) {
  const std::vector<Arrow> chain{{first("mm"), first("launch")}, {first("launch"), first("gemm")}};
  for (const char* selected : {"mm", "launch", "gemm", "encoder"})
    EXPECT_EQ(arrows_of(*document, first(selected)), chain) << selected;
}

TEST_F(Opened, ARangeCountsOnlyWhatIsInsideIt) {
  const RangeStatistics found = statistics_of(*document, 0, {580 * us, 1520 * us});
  EXPECT_EQ(found.summary, "940 µs from 580 µs, peak 4.00 KiB");
  EXPECT_EQ(found.parts_ns[analyzer::Part::compute], 180 * us);
  EXPECT_THAT(text_of(found.by_name), HasSubstr("\nmm\t40.0 µs\t4.3%\t2\t20.0 µs\toperator\n"));
}

TEST_F(Opened, LiveMemoryNamesWhoMadeIt) {
  const MemoryCurve& curve = rank.tracks->memory.front();
  const auto live_at = [&](std::int64_t ns) {
    return live_memory(rank, curve, curve.total().sample_at(ns).value());
  };
  EXPECT_THAT(text_of(live_at(600 * us).blocks),
              AllOf(HasSubstr("\nmm\t4.00 KiB"), HasSubstr("encoder\tmodel.py:41\n")));
  EXPECT_THAT(live_at(600 * us).made_in, ElementsAre(first("mm").index));
  EXPECT_TRUE(live_at(900 * us).blocks.rows.empty());
}

TEST_F(Opened, TheGpuCallTreeHangsKernelsUnderTheirOperators) {
  const CallTree tree = gpu_call_tree(*document, 0);
  EXPECT_EQ(tree.front().total_ns, sketched_steps * 240 * us);
  std::vector<std::string_view> path;
  for (const CallNode* node = tree.data(); !node->children.empty();) {
    node = &tree[node->children.front()];
    path.push_back(node->label);
    EXPECT_EQ(node->total_ns, sketched_steps * 200 * us);
  }
  EXPECT_THAT(path, ElementsAre("main", "Linear", "mm", StartsWith("Gemm")));
  EXPECT_EQ(host_call_tree(*document, 0).front().total_ns, (sketched_steps * 850 + 50) * us);
}

TEST_F(Opened, TheCompileLogHasEachVariantWithItsGuard) {
  const CompileLog log = compile_log(rank.linked, rank.report->compiles.front());
  EXPECT_EQ(log.events.size(), sketched_steps);
  EXPECT_EQ(TableView{log.table}.row_as_text(3),
            "recompile\t3.46 ms\t3\t10.0 µs\tvalue\tangle\t2\t3");
}

TEST(Ranks, LineUpOnTheJobsClock) {
  const auto document = sketched_job(3);
  EXPECT_EQ(document->time_of({2, EventType::step, 4}), (Interval{4 * ms, 5 * ms}));
  EXPECT_EQ(document->extent, (Interval{0, sketched_steps * ms}));
}

TEST(Ranks, ShowTheirHighestWhereStepsShareAColumn) {
  const RankGrid grid = grid_of_steps(sketched_job(2)->report, analyzer::Part::loader, 2, 2);
  EXPECT_THAT(grid.columns, ElementsAre(0, 4));
  EXPECT_EQ(grid.rows.at(1).at(1)->ns, 450 * us);
  EXPECT_EQ(grid.rows.at(1).at(1)->step, 5);
}

analyzer::Report job_of(std::int64_t count) {
  analyzer::Report report;
  for (std::int64_t number = 0; number < count; ++number) {
    analyzer::RankReport& rank = report.ranks.emplace_back(analyzer::RankReport{.rank = number});
    rank.parts.steady_ns[analyzer::Part::communication] = 10 * ms;
    rank.communication.caused_waiting_ns = us;
  }
  return report;
}

TEST(Ranks, ThatShareARowShowTheMostUnusual) {
  analyzer::Report report = job_of(1000);
  report.ranks[517].parts.steady_ns[analyzer::Part::communication] = ms;
  report.ranks[3].parts.steady_ns[analyzer::Part::communication] = 12 * ms;
  const RankGrid grid = grid_of_steps(report, analyzer::Part::communication, 10, 10);
  ASSERT_EQ(grid.rows.size(), 10U);
  EXPECT_EQ(grid.first_ranks[5], 500);
  EXPECT_EQ(grid.rows[5][0]->rank, 517U);
  EXPECT_EQ(grid.rows[0][0]->ns, 12 * ms);
}

TEST(Ranks, KeepTheirPlacesOnTheMapWhereOneIsMissing) {
  analyzer::Report report = job_of(1024);
  report.ranks.erase(report.ranks.begin() + 33);
  const RankGrid grid = grid_of_ranks(report, &analyzer::RankCommunication::caused_waiting_ns);
  EXPECT_EQ(grid.rows.size(), 32U);
  EXPECT_FALSE(grid.rows[1][1]);
  EXPECT_EQ(report.ranks[grid.rows[1][2]->rank].rank, 34);
}

TEST(Ranks, AreToldWithTheirGroupsAndTheWaitsThatTheyBegan) {
  analyzer::Report report = job_of(8);
  EXPECT_EQ(origins_line(report), "");
  report.ranks[5].communication.caused_waiting_ns = 93 * us;
  report.ranks[5].communication.host = "node1";
  EXPECT_EQ(origins_line(report), "Rank 5 on node1 began 93% of the waiting.");
  report.ranks[0].communication.unexplained_ns = 10 * ms;
  EXPECT_EQ(origins_line(report), "");
  report.job.shape = {{.axis = analyzer::Axis::data, .groups = {"0, 4", "1, 5", "2, 6", "3, 7"}},
                      {.axis = analyzer::Axis::tensor, .groups = {"0-3", "4-7"}}};
  EXPECT_EQ(groups_line(report.job, report.ranks[5]),
            "Rank 5 on node1 is in these groups: data 1, 5; tensor 4-7.");
}

TEST(Tables, SortByNumberAndFilterByEveryWord) {
  TableView view{{{"Name", "Time"},
                  {{{"b MM"}, {"9 ms", 9}}, {{"a mm"}, {"10 ms", 10}}, {{"c"}, {"1 s", 1000}}}}};
  view.sort(1, true);
  EXPECT_THAT(view.shown(), ElementsAre(2, 1, 0));
  view.filter("ms  mM");
  EXPECT_THAT(view.shown(), ElementsAre(1, 0));
  view.sort(1, false);
  EXPECT_THAT(view.shown(), ElementsAre(0, 1));
}

TEST(Loading, GivesTheDocumentOrTheMessage) {
  const test::TemporaryFolder folder;
  trace::Writer writer{folder / "run.sqlite", trace::Writer::Mode::bulk};
  sketch_job(writer, 2);
  writer.finish();
  write_file(folder / "notes.txt", "hello");

  const Loading::Result opened = Loading{{folder / ""}}.take();
  EXPECT_EQ(opened.document->ranks.size(), 2);
  EXPECT_THAT(opened.note, HasSubstr("Skipped notes.txt: "));
  const Loading::Result refused = Loading{{folder / "notes.txt"}}.take();
  EXPECT_EQ(refused.document, nullptr);
  EXPECT_THAT(refused.error, HasSubstr("notes.txt: "));
}

}  // namespace
}  // namespace stepscope::viewer
