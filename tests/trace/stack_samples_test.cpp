// Samples of stacks, and the machine's counters, in runs that are too long to keep them all.
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

#include "tests/support/query_rows.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/trace_sketch.h"
#include "trace/model/catalog_renewal.h"
#include "trace/store/reader.h"
#include "trace/store/sqlite.h"
#include "trace/store/stacks/stack_reader.h"
#include "trace/store/writer.h"

namespace stepscope::trace {
namespace {

using std::to_string;
using testing::ElementsAre;
using testing::Field;
using Extent = Selection::Extent;

constexpr std::int64_t ms = 1'000'000;
constexpr std::int64_t second = 1000 * ms;
constexpr std::int64_t epoch_ns = 1'800'000'000 * second;

class StackSamples : public testing::Test {
 protected:
  StackSample add(ThreadId thread, const std::string& stack, std::int64_t start_ns,
                  std::int64_t duration_ns, std::int64_t count = 1) {
    const StackSample sample{.start_ns = start_ns,
                             .duration_ns = duration_ns,
                             .weight_ns = duration_ns,
                             .count = count,
                             .growth_bytes = 3,
                             .thread = thread,
                             .stack = job.catalog.intern(stack),
                             .state = ThreadState::running};
    writer.add(sample);
    return sample;
  }

  Model read(const Selection& selection) const {
    ModelBuilder builder;
    builder.selection = selection;
    read_trace(path, builder);
    return std::move(builder).finish();
  }

  std::vector<std::string> rows(const std::string& sql) const {
    return test::query_rows(path, sql);
  }
  std::int64_t number(const std::string& sql) const { return std::stoll(rows(sql).at(0)); }

  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "run.sqlite";
  Writer writer{path, Writer::Mode::live};
  test::TraceSketch job{writer, {.pid = 10, .clock_base_ns = epoch_ns}};
};

TEST_F(StackSamples, TheViewNamesTheInnermostFrameAndCountsFromTheFirstSample) {
  add(job.thread, "my (2)/data7.py(41): decode\ntrain.py(9): <module>", 100, 10);
  add(job.thread, "<built-in method sleep>\ntrain.py(9): <module>", 110, 10);
  add(job.thread, "", 120, 10);
  job.step(4, 110, 120);
  writer.finish();
  EXPECT_THAT(
      rows("SELECT start_ns, step, function, file, line FROM stack_samples"),
      ElementsAre("0||decode|my (2)/data7.py|41", "10|4|<built-in method sleep>||", "20||||"));
}

TEST_F(StackSamples, DamagedOnesAreCountedAndLeftOut) {
  for (int at = 0; at < 5; ++at) add(job.thread, "train.py(1): main", 10 * at, 10);
  writer.finish();
  Database{path, Database::Access::create}.execute(
      "UPDATE stack_sample SET weight_ns = 11 WHERE rowid = 1;"
      "UPDATE stack_sample SET count = -1 WHERE rowid = 2;"
      "UPDATE stack_sample SET growth_bytes = 1 << 62 WHERE rowid = 3;"
      "UPDATE stack_sample SET state = 'dancing' WHERE rowid = 4");
  for (const Extent extent : {Extent::all, Extent::sample}) {
    const Model model = read({.extent = extent});
    EXPECT_EQ(model.ranks.at(0).stacks.size(), 1);
    EXPECT_THAT(model.catalog.sources[job.source].health,
                ElementsAre(Field(&HealthIssue::count, 4)));
  }
}

TEST_F(StackSamples, ProcessesThatWereOnlySampledAreNoRepeatsOfEachOther) {
  for (const int pid : {20, 21}) {
    const test::TraceSketch worker{writer, {.pid = pid, .clock_base_ns = epoch_ns}};
    add(worker.thread, "worker.py(1): wait", 0, 10);
  }
  writer.finish();
  EXPECT_EQ(load_trace(path).ranks.at(0).stacks.size(), 2);
}

TEST_F(StackSamples, AnExcerptHasItsPartOfALongSleep) {
  const test::TraceSketch worker{writer, {.pid = 20, .clock_base_ns = epoch_ns}};
  job.catalog.sources[job.source].metadata[Source::resume_key] = "0";
  constexpr std::int64_t steps = 150'000;
  for (std::int64_t step = 0; step < steps; ++step) {
    if (step % 1000 == 0) job.step(step, step * 10, step * 10 + 10);
    add(job.thread, "train.py(1): main", step * 10, 10);
  }
  add(worker.thread, "worker.py(1): wait", 0, steps * 10, steps);
  writer.finish();
  const Model model = read({.extent = Extent::excerpt, .steps = {5000, 5000}});
  EXPECT_EQ(model.origin_ns, epoch_ns + 50'000);
  const auto is_of_the_step =
      testing::AllOf(Field(&StackSample::weight_ns, 10), Field(&StackSample::count, 1));
  EXPECT_THAT(model.ranks.at(0).stacks, ElementsAre(is_of_the_step, is_of_the_step));
}

TEST_F(StackSamples, TooManyToHoldAreFoldedAsTheyAreReadButForNotableSteps) {
  constexpr std::int64_t count = 2 * StackReader::most_whole_rows;
  constexpr std::int64_t slow_step = 1234;
  std::int64_t at = 0;
  for (std::int64_t step = 0; at < count; ++step) {
    const std::int64_t first = at;
    for (; at < first + (step == slow_step ? 300 : 100); ++at)
      add(job.thread, at % 4 == 0 ? "train.py(1): log" : "train.py(2): main", at * ms, ms);
    job.step(step, first * ms, at * ms);
  }
  writer.finish();
  const Model model = read({.extent = Extent::sample, .focus = 3000});
  const RankEvents& events = model.ranks.at(0);
  EXPECT_LT(std::ssize(events.stacks), StackReader::most_whole_rows * 5 / 4);
  std::map<std::string_view, std::int64_t> weights_ns;
  for (const StackSample& each : events.stacks)
    weights_ns[model.catalog[each.stack]] += each.weight_ns;
  EXPECT_EQ(weights_ns["train.py(1): log"], at / 4 * ms);
  EXPECT_EQ(weights_ns["train.py(2): main"], at / 4 * 3 * ms);
  for (const Step& step :
       {events.steps.front(), events.steps[slow_step], events.steps[3000], events.steps.back()}) {
    const auto overlaps = [&](const StackSample& each) {
      return interval_of(step).overlap_ns(interval_of(each)) > 0;
    };
    EXPECT_EQ(std::ranges::count_if(events.stacks, overlaps), step.duration_ns / ms) << step.number;
  }
}

TEST_F(StackSamples, MoreThreadsThanFitStillLetTheWriterGoOn) {
  constexpr std::int64_t threads = 70'000;
  for (int at = 0; at < threads; ++at)
    add(job.catalog.threads.add({job.source, 10, 100 + at}), "train.py(1): main", 0, 10);
  EXPECT_FALSE(writer.keep_within(1'000'000).fits);
  writer.finish();
  EXPECT_EQ(number("SELECT sum(weight_ns) FROM stack_samples"), 10 * threads);
}

// Eight ranks with eight workers each, which are new every day. Time passes in ticks of five
// minutes until the last two seconds, which are sampled at 100 Hz.
class AWeek : public StackSamples, public testing::WithParamInterface<std::int64_t> {
 protected:
  static constexpr int ranks = 8;
  static constexpr int workers = 8;
  static constexpr std::int64_t day_ns = 86'400 * second;
  static constexpr std::int64_t week_ns = 7 * day_ns;

  struct Process {
    SourceId source;
    ThreadId thread;
    std::int64_t base_ns;
  };

  Process start(std::int64_t rank, const std::string& name) {
    const std::int64_t pid = 100 + std::ssize(job.catalog.sources);
    const SourceId source =
        job.catalog.sources.add({.pid = pid, .rank = rank, .clock_base_ns = epoch_ns + now_ns});
    return {source, job.catalog.threads.add({source, pid, pid, name}), now_ns};
  }

  // Half of all samples are on one line. The others are spread over thousands of stacks.
  std::string stack_of(const std::string& file) {
    std::string callers;
    for (int depth = 0; depth < 12; ++depth)
      callers +=
          "\n/opt/venv/lib/python3.12/site-packages/trainer/loop.py(" + to_string(depth) + "): run";
    if (random() % 2 == 0) return file + "(7): hot" + callers;
    return "lib.py(" + to_string(random() % 300) + "): leaf\n" + file + '(' +
           to_string(10 + random() % 4) + "): cold" + callers;
  }

  void read_process(const Process& process, const std::string& file, std::int64_t tick_ns) {
    const std::string stack = stack_of(file);
    add(process.thread, stack, now_ns - process.base_ns, tick_ns);
    ++samples;
    if (stack.starts_with("train.py(7)")) hot_ns += tick_ns;
    if (tick_ns < second && now_ns % (second / 5) != 0) return;
    for (const char* name : {"cpu_time", "own_memory"}) {
      writer.add(CounterSample{now_ns - process.base_ns, static_cast<double>(now_ns),
                               process.thread, job.catalog.intern(name), job.catalog.intern("ns")});
    }
  }

  void tick(std::int64_t tick_ns) {
    for (const Process& each : loops) {
      read_process(each, "train.py", tick_ns);
      writer.add(Span{.start_ns = now_ns,
                      .duration_ns = 5,
                      .thread = each.thread,
                      .site = job.site("add", Kind::op)});
      writer.add(
          Step{.number = steps, .start_ns = now_ns, .duration_ns = tick_ns, .source = each.source});
    }
    for (const Process& each : loaders) read_process(each, "data.py", tick_ns);
    now_ns += tick_ns;
    if (++steps % 16 == 0) commit();
    if (steps % 500 == 0) writer.follow(CatalogRenewal{job.catalog});
  }

  void commit() {
    ASSERT_TRUE(writer.keep_within(GetParam()).fits);
    ASSERT_TRUE(writer.commit());
    ASSERT_FALSE(writer.loss()) << writer.loss()->cause;
  }

  void run() {
    for (int rank = 0; rank < ranks; ++rank) loops.push_back(start(rank, "main"));
    while (now_ns < week_ns) {
      if (now_ns % day_ns == 0) {
        loaders.clear();
        for (int at = 0; at < ranks * workers; ++at)
          loaders.push_back(start(at / workers, "loader worker " + to_string(at % workers)));
      }
      tick(300 * second);
    }
    while (now_ns < week_ns + 2 * second) tick(10 * ms);
    commit();
    writer.finish();
  }

  std::minstd_rand random{static_cast<unsigned>(GetParam())};
  std::vector<Process> loops;
  std::vector<Process> loaders;
  std::int64_t now_ns = 0;
  std::int64_t steps = 0;
  std::int64_t samples = 0;
  std::int64_t hot_ns = 0;
};

TEST_P(AWeek, FitsAndKeepsAllWeight) {
  run();
  EXPECT_LE(file_size(path), GetParam());
  EXPECT_THAT(rows("SELECT DISTINCT sum(weight_ns), sum(count), sum(growth_bytes) "
                   "FROM stack_samples GROUP BY rank"),
              ElementsAre(to_string(now_ns * (1 + workers)) + '|' + to_string(samples / ranks) +
                          '|' + to_string(3 * samples / ranks)));
  EXPECT_THAT(rows("SELECT DISTINCT sum(weight_ns) FROM stack_samples WHERE thread = 'main' "
                   "GROUP BY pid"),
              ElementsAre(to_string(now_ns)));
  EXPECT_EQ(number("SELECT sum(weight_ns) FROM stack_samples WHERE file = 'train.py' AND line = 7"),
            hot_ns);
  EXPECT_GE(number("SELECT count(*) FROM stack_samples WHERE count = 1 AND start_ns = " +
                   to_string(now_ns - 10 * ms)),
            GetParam() > 1'000'000 ? ranks * (1 + workers) : 1);
  EXPECT_THAT(rows("SELECT DISTINCT cause, severity FROM health"),
              ElementsAre("stacks-folded|note"));

  const Model model = load_trace(path);
  EXPECT_EQ(model.origin_ns, epoch_ns);
  for (const RankEvents& rank : model.ranks) {
    ASSERT_EQ(std::ssize(rank.steps), steps);
    EXPECT_TRUE(rank.steps[steps - 50].has_detail);
    EXPECT_TRUE(health_of(model.catalog, rank).is_complete());
  }
  // The loops' counters still reach from the first day to the last.
  EXPECT_THAT(rows("SELECT DISTINCT min(time_ns) < " + to_string(day_ns) +
                   ", max(time_ns) >= " + to_string(week_ns) +
                   " FROM machine_counters WHERE pid <= 108 GROUP BY pid, name"),
              ElementsAre("1|1"));
}

INSTANTIATE_TEST_SUITE_P(Limits, AWeek, testing::Values(1'000'000, 8'000'000));

}  // namespace
}  // namespace stepscope::trace
