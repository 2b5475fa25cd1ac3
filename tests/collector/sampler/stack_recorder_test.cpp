#include "collector/recorder/launch/stack_recorder.h"

#include <gtest/gtest.h>

#include "trace/model/sink.h"

namespace stepscope::recorder {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;

class SampleSink : public trace::Sink {
 public:
  void withdraw_steps(const trace::Step& /*first*/) override {}

  std::vector<trace::StackSample> rows;

 private:
  void take(trace::AnyEvent event) override {
    rows.push_back(*std::get<const trace::StackSample*>(event));
  }
};

class Samples : public testing::Test {
 protected:
  trace::Catalog& catalog() { return sink_.catalog(); }

  StackRecorder::Owner owner(pid_t pid, std::int64_t zero_ns = 0) {
    return {.source = catalog().sources.add({.pid = pid}), .pid = pid, .zero_ns = zero_ns};
  }

  static sampler::News news(sampler::Python python, std::int64_t threads = 1) {
    sampler::News made{.python = std::make_shared<sampler::Python>(std::move(python))};
    const auto text = std::make_shared<std::string>("a.py(1): f");
    for (std::int64_t thread = 0; thread < threads; ++thread)
      made.samples.push_back({{.start_ns = 5}, made.python->pid + thread, text, text});
    return made;
  }

  const trace::Thread& thread_of(std::size_t row) {
    return catalog().threads[sink_.rows.at(row).thread];
  }
  trace::Source& source_of(std::size_t row) { return catalog().sources[thread_of(row).source]; }
  void name_thread_of(std::size_t row, const char* name) {
    catalog().threads[sink_.rows.at(row).thread].name = name;
  }
  std::size_t thread_count() { return catalog().threads.size(); }

  SampleSink sink_;
  StackRecorder recorder_{
      sink_,
      {.add_source = [this](pid_t pid) { return owner(pid); }, .after_sample = [](std::size_t) {}}};
};

TEST_F(Samples, OfAHelperGoToItsNearestRecordedAncestor) {
  recorder_.add_owner(owner(10));
  recorder_.add_owner(owner(20));
  recorder_.take({news({.pid = 40, .is_forked = true, .ancestors = {30, 20, 10}})}, 2 * second_ns);
  EXPECT_EQ(source_of(0).pid, 20);
  EXPECT_EQ(thread_of(0).pid, 40);
}

TEST_F(Samples, OfALaunchersChildWaitForItsOwnSource) {
  recorder_.add_owner(owner(10));
  recorder_.take({news({.pid = 20, .ancestors = {10}})}, 30 * second_ns);
  EXPECT_TRUE(sink_.rows.empty());
  recorder_.add_owner(owner(20, 31 * second_ns));
  recorder_.finish();
  EXPECT_EQ(source_of(0).pid, 20);
  EXPECT_EQ(sink_.rows[0].start_ns, 5 - 31 * second_ns);
}

TEST_F(Samples, OfALateRankDoNotGoToOneThatTakesStepsAlready) {
  const StackRecorder::Owner early = owner(20);
  recorder_.add_owner(early);
  trace::Step step;
  step.source = early.source;
  recorder_.see_step(step);
  recorder_.take({news({.pid = 30, .ancestors = {10}}),
                  news({.pid = 40, .is_forked = true, .ancestors = {10}})},
                 5 * second_ns);
  EXPECT_TRUE(sink_.rows.empty());
  recorder_.add_owner(owner(30, 6 * second_ns));
  recorder_.add_owner(owner(40, 6 * second_ns));
  recorder_.finish();
  EXPECT_EQ(source_of(0).pid + source_of(1).pid, 30 + 40);
}

TEST_F(Samples, DoNotGoToAnEarlierProcessWithTheSamePid) {
  recorder_.add_owner(owner(10));
  const StackRecorder::Owner earlier = owner(20);
  recorder_.add_owner(earlier);
  recorder_.retire_owner(earlier.source, second_ns);
  recorder_.take({news({.pid = 20, .start_ns = 2 * second_ns, .ancestors = {10}})}, 3 * second_ns);
  recorder_.finish();
  EXPECT_EQ(source_of(0).pid, 10);
}

TEST_F(Samples, RenameAWorkersThreadThatHasOnlyInheritedItsName) {
  recorder_.add_owner(owner(10));
  recorder_.take({news({.pid = 10}, 2)}, 0);
  name_thread_of(1, "pt_data_worker");
  recorder_.take({news({.pid = 10}, 2)}, 0);
  EXPECT_EQ(thread_of(3).name, "a.py(1): f");
}

TEST_F(Samples, OfEndlessThreadsShareARowInTheEnd) {
  recorder_.add_owner(owner(10));
  recorder_.take({news({.pid = 10}, 5000)}, 0);
  EXPECT_EQ(sink_.rows.size(), 5000);
  EXPECT_LT(thread_count(), 4100);
  EXPECT_EQ(thread_of(4999).name, "further threads");
}

TEST_F(Samples, ThatAreTornAreCountedButToldOnlyIfMany) {
  recorder_.add_owner(owner(10));
  sampler::News some = news({.pid = 10});
  some.read_stacks = 1000;
  some.torn_stacks = 5;
  recorder_.take({some}, 0);
  EXPECT_EQ(source_of(0).metadata["torn_stacks"], "5");
  EXPECT_TRUE(source_of(0).health.empty());
  some.torn_stacks = 500;
  recorder_.take({some}, 0);
  EXPECT_EQ(source_of(0).health.at(0).count, 505);
}

}  // namespace
}  // namespace stepscope::recorder
