// Sampled stacks and the machine's counters.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <fstream>

#include "tests/support/temporary_folder.h"
#include "tests/viewer/sketched_job.h"
#include "viewer/model/python/python_flame.h"
#include "viewer/model/python/source_file.h"
#include "viewer/model/timeline/details.h"
#include "viewer/model/timeline/range_statistics.h"
#include "viewer/model/timeline/search.h"

namespace stepscope::viewer {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

class Sampled : public testing::Test {
 protected:
  static trace::Model sketch() {
    trace::ModelBuilder builder;
    sketch_sampled_job(builder);
    return std::move(builder).finish();
  }

  // The first bars of one lane, with their starts and lengths in µs.
  std::vector<std::string> bars(const std::string& track, std::size_t lane) const {
    std::vector<std::string> found;
    const Lane& shown = std::ranges::find(rank.tracks->all, track, &Track::name)->lanes.at(lane);
    for (const std::uint32_t at : shown.events() | std::views::take(2)) {
      const EventRef bar{0, EventType::stack, at};
      const Interval time = document.time_of(bar);
      found.push_back(document.label_of(bar) + ' ' + std::to_string(time.start_ns / us) + '+' +
                      std::to_string(time.duration_ns() / us));
    }
    return found;
  }

  std::vector<std::string> leaves(const PythonFlame::Choice& choice) const {
    std::vector<std::string> found;
    const PythonFlame flame{rank.linked, groups, choice};
    for (const CallNode& node : flame.tree()) {
      if (node.self_ns > 0)
        found.push_back(std::string{node.label} + ' ' + std::to_string(node.self_ns / us));
    }
    return found;
  }

  Document document{"job", sketch()};
  const RankView& rank = document.ranks.front();
  std::vector<ThreadGroup> groups = thread_groups(rank.linked);
};

TEST_F(Sampled, AThreadHasItsStateAboveItsNestedFrames) {
  EXPECT_THAT(bars("Python stacks", 0), ElementsAre("sleeping: fetch##%s  train.py:2 0+400",
                                                    "running: forward  train.py:5 400+600"));
  EXPECT_THAT(bars("Python stacks", 1), ElementsAre("main  train.py:9 0+8000"));
  EXPECT_THAT(bars("Python stacks", 3),
              ElementsAre("mm  ops.py:70 400+600", "mm  ops.py:70 1400+600"));
}

TEST_F(Sampled, FoldedSamplesShareTheirStretch) {
  EXPECT_THAT(bars("Stacks of worker", 1),
              ElementsAre("read  data.py:1 0+2000", "decode  data.py:2 2000+6000"));
}

TEST_F(Sampled, AFrameCanBeFoundAndTellsItsStack) {
  const Search search{document, "ops.py:70"};
  EXPECT_EQ(search.count(), sketched_steps);
  EXPECT_THAT(details_of(document, search.from_time(0, Direction::next).value()).as_text(),
              AllOf(HasSubstr("Source line: /job/train.py:5"), HasSubstr("Thread: main"),
                    HasSubstr("forward  /job/train.py:5\nmain  /job/train.py:9")));
}

TEST_F(Sampled, CpuTimeIsShownAsCores) {
  EXPECT_EQ(statistics_of(document, 0, {ms / 2, 3 * ms}).machine, "CPU in use: 0.5 cores\n");
  EXPECT_EQ(rank.tracks->counters.size(), 1);
}

TEST_F(Sampled, TheFlameGraphCanBeNarrowed) {
  EXPECT_THAT(leaves({.group = 0}),
              ElementsAre("fetch##%s  train.py:2 3200", "mm  ops.py:70 4800"));
  EXPECT_THAT(leaves({.group = 0, .has_only_users_code = true, .has_only_time_awake = true}),
              ElementsAre("forward  train.py:5 4800"));
  EXPECT_THAT(leaves({.group = 1, .time = {0, 4 * ms}}),
              ElementsAre("read  data.py:1 1000", "decode  data.py:2 3000"));
}

TEST_F(Sampled, TheFlameGraphOpensOnTheHeaviestLineOfTheUsers) {
  const PythonFlame flame{rank.linked, groups, {.group = 0}};
  EXPECT_EQ(flame.tree()[flame.heaviest_line()].label, "forward  train.py:5");
  EXPECT_THAT(flame.time_by_line("/job/train.py"),
              ElementsAre(Pair(2, 3200 * us), Pair(5, 4800 * us), Pair(9, 8 * ms)));
}

TEST(SourceFiles, OnlyOrdinaryPythonFilesAreRead) {
  const test::TemporaryFolder folder;
  for (const char* name : {"train.py", "key"}) std::ofstream{folder / name} << "if x:\r\n\ty\x1b\n";
  ASSERT_EQ(mkfifo((folder / "pipe.py").c_str(), 0600), 0);
  const std::int64_t long_ago_ns = 1'600'000'000'000'000'000;
  const SourceFile script = read_source_file((folder / "train.py").string(), long_ago_ns);
  EXPECT_THAT(script.lines, ElementsAre("if x:", "    y\\x1b"));
  EXPECT_TRUE(script.is_newer);
  for (const char* name : {"key", "pipe.py", "absent.py"})
    EXPECT_THAT(read_source_file((folder / name).string(), {}).lines, IsEmpty()) << name;
}

}  // namespace
}  // namespace stepscope::viewer
