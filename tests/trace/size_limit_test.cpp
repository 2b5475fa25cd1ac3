// The size limit holds whatever fills a trace.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <random>

#include "tests/support/query_rows.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/trace_sketch.h"
#include "trace/model/catalog_renewal.h"
#include "trace/model/step_group.h"
#include "trace/store/reader.h"
#include "trace/store/sqlite.h"
#include "trace/store/writer.h"

namespace stepscope::trace {
namespace {

using std::to_string;
using testing::ElementsAre;
using testing::IsSupersetOf;

constexpr std::int64_t limit_bytes = 1'000'000;

class SizeLimit : public testing::Test {
 protected:
  void commit() {
    EXPECT_TRUE(writer.keep_within(limit_bytes).fits);
    EXPECT_TRUE(writer.commit());
    EXPECT_FALSE(writer.loss());
  }

  void finish() {
    commit();
    writer.finish();
    EXPECT_LE(file_size(path), limit_bytes);
  }

  // A step of that many operators, 10 ns each.
  void add_step(std::int64_t operators, std::int64_t operators_per_commit = 0) {
    const std::int64_t start_ns = now_ns;
    for (std::int64_t at = 1; at <= operators; ++at, now_ns += 10) {
      job.span("add", now_ns, now_ns + 5);
      if (operators_per_commit > 0 && at % operators_per_commit == 0) commit();
    }
    job.step(steps++, start_ns, now_ns);
  }

  void add_value(const std::string& name, std::int64_t time_ns, double value) {
    writer.add(CounterSample{time_ns, value, job.thread, job.catalog.intern(name)});
  }

  std::vector<std::string> rows(const std::string& sql) const {
    return test::query_rows(path, sql);
  }
  std::int64_t number(const std::string& sql) const { return std::stoll(rows(sql).at(0)); }

  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "run.sqlite";
  Writer writer{path, Writer::Mode::live};
  test::TraceSketch job{writer, {.clock_base_ns = 1'000'000}};
  std::int64_t now_ns = 0;
  std::int64_t steps = 0;
};

TEST_F(SizeLimit, NamesGoWithTheirStepsAndNoneIsMistakenForAnother) {
  for (; steps < 1000; ++steps) {
    for (int at = 0; at < 50; ++at, now_ns += 10) {
      const Arguments given{.shapes = job.catalog.intern("[[" + to_string(now_ns) + "]]"),
                            .stack = job.catalog.intern("train.py(1): main")};
      writer.add(Span{.start_ns = now_ns,
                      .duration_ns = 5,
                      .thread = job.thread,
                      .site = job.site("batch " + to_string(now_ns), Kind::range),
                      .arguments = job.catalog.intern(given)});
    }
    job.step(steps, now_ns - 500, now_ns);
    if (steps % 20 == 0) commit();
    if (steps % 70 == 0) writer.follow(CatalogRenewal{job.catalog});
  }
  finish();
  EXPECT_THAT(rows("SELECT number FROM steps WHERE has_detail"), IsSupersetOf({"0", "985", "999"}));
  EXPECT_THAT(rows("SELECT DISTINCT name = 'batch ' || start_ns, "
                   "shapes = '[[' || start_ns || ']]', stack FROM spans"),
              ElementsAre("1|1|train.py(1): main"));
  EXPECT_EQ(number("SELECT count(*) FROM site"), number("SELECT count(*) FROM spans"));
  EXPECT_EQ(std::ssize(load_trace(path).ranks.at(0).spans), number("SELECT count(*) FROM spans"));
}

TEST_F(SizeLimit, AFirstStepThatIsLargerThanTheFileKeepsItsEnd) {
  add_step(200'000);
  finish();
  EXPECT_THAT(rows("SELECT has_detail, duration_ns FROM steps"), ElementsAre("0|2000000"));
  EXPECT_EQ(number("SELECT count(*) FROM spans WHERE start_ns >= 1950000"), 5000);
}

TEST_F(SizeLimit, AVeryLongStepMakesWayForLaterOnes) {
  add_step(50);
  add_step(200'000, 5000);
  while (steps < 1000) {
    add_step(50);
    if (steps % 20 == 0) commit();
  }
  finish();
  EXPECT_THAT(rows("SELECT number FROM steps WHERE has_detail"), IsSupersetOf({"0", "900", "999"}));
}

TEST_F(SizeLimit, EventsThatComeAfterTheirTimeWasGivenUpGoToo) {
  while (steps < 1000) add_step(100);
  commit();
  for (std::int64_t time_ns = 300'000; time_ns < 500'000; time_ns += 2)
    job.on_gpu("gemm", time_ns, time_ns + 1);
  finish();
  EXPECT_THAT(rows("SELECT number FROM steps WHERE has_detail"), IsSupersetOf({"0", "950", "999"}));
}

TEST_F(SizeLimit, CountersKeepTheirExtremesAndMoreOfTheLatest) {
  constexpr std::int64_t count = 300'000;
  const std::map<std::int64_t, double> rare{{70'001, 99}, {70'002, -99}, {90'001, NAN}};
  for (std::int64_t at = 0; at < count; ++at) {
    add_value("loss", at * 1000, rare.contains(at) ? rare.at(at) : std::sin(at));
    if (at % 5000 == 0) commit();
  }
  finish();
  EXPECT_THAT(rows("SELECT time_ns / 1000 FROM counters WHERE value IS NULL OR abs(value) = 99"),
              ElementsAre("70001", "70002", "90001"));
  const auto values_in_tenth = [&](int tenth) {
    return number("SELECT count(*) FROM counters WHERE time_ns / 30000000 = " + to_string(tenth));
  };
  EXPECT_GT(values_in_tenth(0), 4);
  EXPECT_GT(values_in_tenth(9), 10 * values_in_tenth(0));
  EXPECT_EQ(number("SELECT count + (SELECT count(*) FROM counters) FROM health"), count);
}

TEST_F(SizeLimit, CountersWithEverNewNamesKeepTheLatest) {
  for (std::int64_t at = 0; at < 60'000; ++at) {
    add_value("loss of batch " + to_string(at), at, 1);
    if (at % 3000 == 0) commit();
  }
  finish();
  EXPECT_THAT(rows("SELECT name FROM counters"),
              IsSupersetOf({"loss of batch 59000", "loss of batch 59999"}));
}

TEST_F(SizeLimit, CompilesKeepTheFirstAndTheLatest) {
  for (std::int64_t at = 0; at < 10'000; ++at) {
    writer.add(Compile{.start_ns = at,
                       .variant = at,
                       .thread = job.thread,
                       .reason = job.catalog.intern(std::string(300, 'x') + to_string(at))});
    if (at % 500 == 0) commit();
  }
  finish();
  EXPECT_THAT(rows("SELECT variant FROM compiles"), IsSupersetOf({"0", "9999"}));
  EXPECT_EQ(number("SELECT count + (SELECT count(*) FROM compiles) FROM health"), 10'000);
}

class ManySteps : public SizeLimit {
 protected:
  static constexpr std::int64_t slow_step = 30'000;
  static constexpr std::int64_t hungry_step = 40'000;

  // They get slower as the run goes on, and leak.
  void write(std::int64_t count, int ranks = 1) {
    std::vector processes{job};
    for (int rank = 1; rank < ranks; ++rank)
      processes.emplace_back(writer, Source{.rank = rank, .clock_base_ns = 1'000'000});
    std::minstd_rand random{static_cast<unsigned>(count)};
    for (; steps < count; ++steps) {
      const auto usual_ns = static_cast<std::int64_t>(1'000'000 + 10 * steps + random() % 500'000);
      Step step{.number = steps,
                .start_ns = now_ns,
                .duration_ns = steps == slow_step ? 900'000'000 : usual_ns,
                .loader_wait_ns = steps % 1000,
                .peak_bytes = steps == hungry_step ? 1 << 30 : 8 * steps};
      for (test::TraceSketch& process : processes) {
        step.source = process.source;
        process.span("add", now_ns, now_ns + 5);
        writer.add(step);
      }
      written.push_back(step);
      now_ns = step.end_ns();
      if (steps % 1000 == 0) commit();
    }
  }

  static std::int64_t total(const std::vector<Step>& all, std::int64_t Step::* figure) {
    return std::transform_reduce(all.begin(), all.end(), std::int64_t{0}, std::plus{},
                                 std::mem_fn(figure));
  }

  static double quantile(std::vector<Step> all, std::size_t percent) {
    std::ranges::sort(all, {}, &Step::duration_ns);
    const std::size_t place = all.size() * percent / 100;
    return static_cast<double>(all[place].duration_ns);
  }

  void expect_true_figures(const std::vector<Step>& read) const {
    ASSERT_TRUE(std::ranges::equal(read, written, {}, &Step::number, &Step::number));
    for (const auto figure : {&Step::duration_ns, &Step::loader_wait_ns})
      EXPECT_EQ(total(read, figure), total(written, figure));
    for (const std::size_t percent : {5, 50, 95})
      EXPECT_NEAR(quantile(read, percent) / quantile(written, percent), 1, 0.011);
    EXPECT_EQ(read[slow_step].duration_ns, written[slow_step].duration_ns);
    EXPECT_EQ(read[hungry_step].peak_bytes, written[hungry_step].peak_bytes);
    EXPECT_EQ(read[hungry_step + 9].peak_bytes, written[hungry_step + 9].peak_bytes);
    const auto is_apart = [](const Step& one, const Step& next) {
      return one.end_ns() != next.start_ns;
    };
    EXPECT_TRUE(std::ranges::adjacent_find(read, is_apart) == read.end());
    EXPECT_TRUE(is_estimated(read[hungry_step]));
    EXPECT_TRUE(read.front().has_detail);
    EXPECT_TRUE(read.back().has_detail);
  }

  std::vector<Step> written;
};

TEST_F(ManySteps, AreFoldedIntoGroupsThatKeepTheFiguresTrue) {
  write(200'000);
  finish();
  const std::vector<Step> read = load_trace(path).ranks.at(0).steps;
  expect_true_figures(read);
  EXPECT_TRUE(read[slow_step].has_detail);
  EXPECT_GT(number("SELECT max(count) FROM step_groups WHERE last_number < 100000"),
            number("SELECT max(count) FROM step_groups WHERE first_number > 180000"));
}

TEST_F(ManySteps, FitForEightRanks) {
  write(46'000, 8);
  finish();
  for (const RankEvents& rank : load_trace(path).ranks) expect_true_figures(rank.steps);
}

TEST_F(ManySteps, AreWithdrawnWithTheirGroups) {
  write(30'000);
  ASSERT_GT(number("SELECT count(*) FROM step_groups"), 0);
  writer.withdraw_steps({.source = job.source});
  finish();
  EXPECT_THAT(load_trace(path).ranks.at(0).steps, ElementsAre());
}

TEST_F(ManySteps, ADamagedGroupIsCountedAndLeftOut) {
  write(30'000);
  finish();
  const std::int64_t lost = number("SELECT count FROM step_group ORDER BY rowid");
  Database{path, Database::Access::create}.execute(
      "UPDATE step_group SET count = 1 << 60 WHERE rowid = (SELECT min(rowid) FROM step_group)");
  const Model model = load_trace(path);
  EXPECT_EQ(std::ssize(model.ranks.at(0).steps), 30'000 - lost);
  EXPECT_THAT(model.catalog.sources[job.source].health,
              ElementsAre(testing::Field(&HealthIssue::cause, HealthCause::damaged_records)));
}

}  // namespace
}  // namespace stepscope::trace
