#include "analyzer/metrics/host/machine.h"
#include "outline/outline.h"
#include "tests/analyzer/timed_loop_fixture.h"

namespace stepscope::analyzer {
namespace {

using enum MachineCounter;
using testing::Contains;
using testing::HasSubstr;
using testing::Optional;
using trace::ThreadId;
namespace bit = trace::throttle_reason;

constexpr double mib = 1 << 20;

// A hundred steps of 10 ms, with a reading at every fifth.
class MachineRules : public TimedLoop {
 protected:
  static constexpr int whole_ms = 1000;

  MachineRules() { options.thresholds.set("launch-bound-share=1"); }

  void read(MachineCounter counter, auto value_at_ms, std::optional<ThreadId> thread = {}) {
    const auto& [name, unit, is_cumulative] = facts_of(counter);
    for (int ms = 0; ms <= whole_ms; ms += 50) {
      job.sink.add(trace::CounterSample{.time_ns = ns(ms),
                                        .value = static_cast<double>(value_at_ms(ms)),
                                        .thread = thread.value_or(job.thread),
                                        .name = job.catalog.intern(name),
                                        .unit = job.catalog.intern(unit),
                                        .gpu = name.starts_with("gpu") ? 0 : -1});
    }
  }
  // A level, or how much an amount grows in a nanosecond.
  void hold(std::initializer_list<std::pair<MachineCounter, double>> values,
            std::optional<ThreadId> thread = {}) {
    for (const auto& held : values) {
      const bool adds_up = facts_of(held.first).is_cumulative;
      read(
          held.first, [&](int ms) { return adds_up ? held.second * ms * 1e6 : held.second; },
          thread);
    }
  }
  void one_thread_waits(double delay) {
    hold({{cpu_time, 1 - delay},
          {loop_cpu_time, 1 - delay},
          {run_queue_delay, delay},
          {loop_run_queue_delay, delay},
          {busy_threads, 1}});
  }
  ThreadId add_worker() {
    // Sources with the very same times would count as one.
    const auto source = job.catalog.sources.add(
        {.clock_base_ns = -std::ssize(job.catalog.sources), .metadata = {{"loader_worker", "0"}}});
    return job.catalog.threads.add({.source = source});
  }
  void train(double loader_ms = 0) {
    for (int step = 0; step < 100; ++step) {
      if (loader_ms > 0) range("next", trace::Role::loader_wait, now_ms, now_ms + loader_ms);
      op("work", trace::Role::matmul, now_ms + loader_ms, now_ms + 9.9);
      range("update", trace::Role::optimizer_step, now_ms + 9.9, now_ms + 10);
      end_step(10);
    }
  }
  // Each step waits for its one kernel.
  void train_on_gpu(double kernel_ms = 9) {
    for (int step = 1; step <= 100; ++step) {
      job.launch(ns(now_ms), step);
      job.on_gpu("sgemm", ns(now_ms + 0.01), ns(now_ms + 0.01 + kernel_ms),
                 {.stream = 7, .correlation = step});
      add_span(job.site("cudaDeviceSynchronize", trace::Kind::runtime, trace::Role::sync),
               now_ms + 0.005, now_ms + 0.02 + kernel_ms);
      end_step(10);
    }
  }

  template <class Value = std::string>
  Value evidence(std::string_view rule, std::string_view key) {
    const Evidence& all = finding(rule).evidence;
    const auto found = std::ranges::find(all, key, &Evidence::value_type::first);
    return found == all.end() ? Value{} : std::get<Value>(found->second);
  }
  void expect_starved(std::string_view cause, double saving_ms, const std::string& fix) {
    EXPECT_EQ(evidence("cpu-starved", "cause"), cause);
    EXPECT_THAT(finding("cpu-starved").saving_alone_ns_per_step, is_about(saving_ms));
    EXPECT_THAT(finding("cpu-starved").fix, HasSubstr(fix));
  }
};

TEST_F(MachineRules, AreNotCheckedWithoutCounters) {
  train_on_gpu();
  EXPECT_EQ(status("cpu-starved"), Status::not_checked);
  EXPECT_EQ(status("gpu-throttled"), Status::not_checked);
}

TEST_F(MachineRules, FiguresAreOfAStepAndApartFromTheProgramsCounters) {
  train();
  hold({{cpu_time, 0.5}, {peak_resident_memory, 300 * mib}});
  hold({{cpu_time, 0.25}}, add_worker());
  hold({{cpu_time, 0.75}}, add_worker());
  job.memory({.time_ns = 1, .address = 64, .bytes = 1024});
  const RankReport& rank = result().ranks.at(0);
  EXPECT_TRUE(rank.counters.empty());
  EXPECT_EQ(rank.host.machine.front().name, "cpu_time");
  EXPECT_NEAR(rank.host.machine.front().mean, 5e6, 1);
  EXPECT_EQ(rank.host.machine.back().name, "workers_cpu_time");
  EXPECT_NEAR(rank.host.machine.back().mean, 10e6, 1);
  EXPECT_THAT(outline::headline(result()), Contains("peak 1.00 KiB of tensors (process 300 MiB)"));
}

TEST_F(MachineRules, IdleCoresStopAtTheQuota) {
  train();
  hold({{allowed_cores, 16}, {cpu_quota, 4}, {job_cpu_time, 1.5}, {idle_time, 14}});
  const trace::Model model = std::move(builder).finish();
  const Machine machine{LinkedRank{model.catalog, model.ranks.at(0)}};
  EXPECT_THAT(machine.usable_cores({0, ns(500)}), Optional(4));
  EXPECT_THAT(machine.idle_cores({0, ns(500)}), Optional(2.5));
  EXPECT_EQ(machine.change(job_cpu_time, {ns(10), ns(20)}), 15e6);
}

TEST_F(MachineRules, ANeighbourCostsWhatTheLoopWaits) {
  train();
  one_thread_waits(0.5);
  hold({{allowed_cores, 1}, {job_cpu_time, 0.5}, {others_cpu_time, 0.5}});
  expect_starved("neighbour", 5, "top");
}

TEST_F(MachineRules, ANeighbourInPassingIsNoise) {
  train();
  const auto burst = [](int ms) { return std::min(ms, 400) * 0.9e6; };
  for (const MachineCounter counter : {run_queue_delay, loop_run_queue_delay, others_cpu_time})
    read(counter, burst);
  hold({{allowed_cores, 1},
        {cpu_time, 0.64},
        {loop_cpu_time, 0.64},
        {job_cpu_time, 0.64},
        {busy_threads, 1}});
  EXPECT_EQ(status("cpu-starved"), Status::clean);
}

TEST_F(MachineRules, TheRecordersOwnLoadIsNotTheJobsFault) {
  train();
  one_thread_waits(0.3);
  hold({{allowed_cores, 1}, {job_cpu_time, 0.7}, {recorder_cpu_time, 0.3}});
  EXPECT_EQ(status("cpu-starved"), Status::clean);
}

TEST_F(MachineRules, AQuotaIsNamed) {
  train();
  one_thread_waits(0.75);
  hold({{allowed_cores, 8}, {job_cpu_time, 0.25}, {cpu_quota, 0.25}, {quota_throttled_time, 0.75}});
  expect_starved("quota", 7.5, "Raise the quota to 1 core");
}

TEST_F(MachineRules, ThreadsOnOneCoreOfAnIdleMachineAreAMatterOfAffinity) {
  train();
  hold({{cpu_time, 1},
        {run_queue_delay, 3},
        {loop_cpu_time, 0.25},
        {loop_run_queue_delay, 0.75},
        {busy_threads, 4},
        {allowed_cores, 1},
        {machine_cores, 8},
        {job_cpu_time, 1},
        {machine_idle_time, 7}});
  expect_starved("affinity", 7.5, "Let it use 4 cores");
}

TEST_F(MachineRules, TooManyThreadsCostTheirSwitches) {
  job.catalog.sources[job.source].metadata["setting num_threads"] = "4\ntrain.py:18";
  train();
  hold({{cpu_time, 2},
        {system_time, 0.8},
        {time_slices, 1e-3},
        {run_queue_delay, 2},
        {loop_cpu_time, 0.5},
        {loop_run_queue_delay, 0.5},
        {busy_threads, 4},
        {allowed_cores, 2},
        {job_cpu_time, 2}});
  expect_starved("threads", 4.32, "torch.set_num_threads(2)");
  EXPECT_EQ(finding("cpu-starved").location, "train.py:18");
  EXPECT_TRUE(finding("cpu-starved").doubt);
}

TEST_F(MachineRules, ThreadsThatOnlyWaitForTheLoopsOwnWorkCostLittle) {
  train();
  hold({{cpu_time, 2},
        {system_time, 0.5},
        {time_slices, 5e-4},
        {run_queue_delay, 2},
        {loop_cpu_time, 0.8},
        {loop_run_queue_delay, 0.2},
        {busy_threads, 4},
        {allowed_cores, 2},
        {job_cpu_time, 2}});
  EXPECT_EQ(status("cpu-starved"), Status::clean);
}

TEST_F(MachineRules, ALoadersThreadsAreNotTheOperators) {
  train();
  for (int worker = 0; worker < 10; ++worker) {
    job.sink.add(
        trace::Span{.start_ns = ns(20),
                    .duration_ns = ns(1),
                    .thread = job.catalog.threads.add({.source = job.source}),
                    .site = job.site("batch", trace::Kind::range, trace::Role::loader_work)});
  }
  hold({{cpu_time, 1.9},
        {system_time, 0.6},
        {time_slices, 1e-3},
        {run_queue_delay, 0.9},
        {loop_cpu_time, 0.6},
        {busy_threads, 12},
        {allowed_cores, 2},
        {job_cpu_time, 1.9}});
  EXPECT_EQ(status("cpu-starved"), Status::clean);
}

TEST_F(MachineRules, WorkersThatAreAheadAndCrowdTheLoopAreTooMany) {
  train();
  one_thread_waits(0.4);
  for (int worker = 0; worker < 8; ++worker)
    hold({{cpu_time, 0.05}, {run_queue_delay, 0.05}, {busy_threads, 1}}, add_worker());
  hold({{allowed_cores, 2}, {job_cpu_time, 1}});
  expect_starved("workers", 4, "Set num_workers to 1");
}

TEST_F(MachineRules, WorkersThatFillTheCoresAndAreBehindAreLeftToInputBound) {
  train(6);
  hold({{cpu_time, 0.2},
        {loop_cpu_time, 0.2},
        {run_queue_delay, 0.2},
        {loop_run_queue_delay, 0.2},
        {busy_threads, 1},
        {allowed_cores, 2},
        {job_cpu_time, 2}});
  for (int worker = 0; worker < 4; ++worker)
    hold({{cpu_time, 0.45}, {run_queue_delay, 0.55}, {busy_threads, 1}}, add_worker());
  EXPECT_EQ(status("cpu-starved"), Status::clean);
  EXPECT_EQ(status("input-bound"), Status::finding);
}

TEST_F(MachineRules, WorkersThatANeighbourSlowsSetThePace) {
  train(8);
  hold({{cpu_time, 0.2},
        {loop_cpu_time, 0.2},
        {run_queue_delay, 0},
        {busy_threads, 1},
        {allowed_cores, 2},
        {job_cpu_time, 0.7},
        {others_cpu_time, 1.3}});
  hold({{cpu_time, 0.5}, {run_queue_delay, 0.5}, {busy_threads, 1}}, add_worker());
  expect_starved("neighbour", 5, "top");
}

TEST_F(MachineRules, ADelayThatTheGpuHidesCostsNothing) {
  train_on_gpu(9.5);
  one_thread_waits(0.5);
  hold({{allowed_cores, 1}, {job_cpu_time, 0.5}, {others_cpu_time, 0.5}});
  EXPECT_EQ(status("cpu-starved"), Status::clean);
}

TEST_F(MachineRules, APowerLimitCostsTheKernelsTheirShareOfTheClock) {
  train_on_gpu();
  hold({{gpu_clock, 1050},
        {gpu_max_clock, 1400},
        {gpu_throttle_reasons, bit::power_cap},
        {gpu_power_limit, 250},
        {gpu_max_power_limit, 400},
        {cpu_time, 1}});
  EXPECT_EQ(evidence("gpu-throttled", "reason"), "power-limit");
  EXPECT_THAT(finding("gpu-throttled").saving_alone_ns_per_step, is_about(2.25));
  EXPECT_THAT(finding("gpu-throttled").fix, HasSubstr("-pl 400"));
}

TEST_F(MachineRules, HeatThatOnlyTheTotalsShowIsHeldAgainstTheClockBeforeIt) {
  train_on_gpu();
  read(gpu_clock, [](int ms) { return ms < 500 ? 1200 : 600; });
  read(gpu_thermal_throttled_time, [](int ms) { return std::max(ms - 500, 0) * 1e6; });
  hold({{gpu_max_clock, 2000}, {gpu_throttle_reasons, 0}});
  EXPECT_EQ(evidence("gpu-throttled", "reason"), "heat");
  EXPECT_EQ(evidence<double>("gpu-throttled", "free_clock_mhz"), 1200);
  EXPECT_THAT(finding("gpu-throttled").saving_alone_ns_per_step, is_about(2.25));
}

TEST_F(MachineRules, FullLoadAtTheBoardsHighestLimitIsNoFault) {
  train_on_gpu();
  hold({{gpu_clock, 1750},
        {gpu_max_clock, 1980},
        {gpu_throttle_reasons, bit::power_cap},
        {gpu_power_limit, 700},
        {gpu_max_power_limit, 700}});
  EXPECT_EQ(status("gpu-throttled"), Status::clean);
}

TEST_F(MachineRules, ALowClockOnAGpuWithLittleWorkIsNoFinding) {
  train_on_gpu(0.2);
  hold({{gpu_clock, 700}, {gpu_max_clock, 1400}, {gpu_throttle_reasons, bit::software_heat}});
  EXPECT_EQ(status("gpu-throttled"), Status::clean);
}

class ProcessLeak : public MachineRules {
 protected:
  // The last millisecond of each step is outside operators.
  ProcessLeak() {
    for (int step = 0; step < 100; ++step) {
      op("work", trace::Role::matmul, now_ms, now_ms + 8.9);
      range("update", trace::Role::optimizer_step, now_ms + 8.9, now_ms + 9);
      end_step(10);
    }
    hold({{cpu_time, 1}, {memory_limit, 4096 * mib}, {memory_used, 2096 * mib}});
  }
  void grow(auto mib_at_ms, std::optional<ThreadId> thread = {}) {
    for (const MachineCounter counter : {own_memory, reserved_memory})
      read(counter, [&](int ms) { return mib_at_ms(ms) * mib; }, thread);
  }
  void sample(std::string_view stack, std::int64_t bytes) {
    job.sink.add(trace::StackSample{.start_ns = ns(509.5),
                                    .duration_ns = ns(100),
                                    .weight_ns = ns(100),
                                    .growth_bytes = bytes,
                                    .thread = job.thread,
                                    .stack = job.catalog.intern(stack),
                                    .state = trace::ThreadState::running});
  }
  void leak_into_what_backward_frees() {
    grow([](int ms) { return 200 + ms / 5; });
    sample("/lib/site-packages/torch/autograd/graph.py(8): run\n/job/train.py(7): main", 9'000);
    sample("/job/train.py(30): log", 0);
  }
};

TEST_F(ProcessLeak, HasItsRateItsLineAndTheTimeLeft) {
  grow([](int ms) { return 200 + ms / 5; });
  sample("/job/train.py(7): forward", 9'000);
  sample("/job/train.py(7): forward", -9'000);
  sample("/job/train.py(30): log", 2'000);
  EXPECT_EQ(evidence<std::int64_t>("memory-leak", "bytes_per_step"), 2 << 20);
  EXPECT_EQ(evidence<std::int64_t>("memory-leak", "time_left_ns"), ns(10'000));
  EXPECT_EQ(finding("memory-leak").location, "/job/train.py:30");
}

TEST_F(MachineRules, ALeakHasNotEndedBecauseTheLastStepStalls) {
  for (int step = 0; step <= 80; ++step) {
    op("work", trace::Role::matmul, now_ms, now_ms + 9);
    end_step(step < 80 ? 10 : 200);
  }
  hold({{cpu_time, 1}});
  for (const MachineCounter counter : {own_memory, reserved_memory})
    read(counter, [](int ms) { return (200 + std::min(ms, 800) / 4.0) * mib; });
  EXPECT_EQ(status("memory-leak"), Status::finding);
}

TEST_F(ProcessLeak, AShortRunThatGivesMuchBackMayBeWarmingUp) {
  grow([](int ms) { return 200 + 0.08 * ms - (ms < 600 || ms > 800 ? 0 : 0.15 * (800 - ms)); });
  sample("/job/train.py(30): log", 2'000);
  EXPECT_EQ(status("memory-leak"), Status::not_checked);
}

TEST_F(ProcessLeak, IsNotPutDownToTheOperatorThatExtendsTheHeap) {
  leak_into_what_backward_frees();
  EXPECT_EQ(finding("memory-leak").location, "/job/train.py:30");
  EXPECT_THAT(finding("memory-leak").summary, HasSubstr("train.py:7"));
}

TEST_F(ProcessLeak, ThatSeveralLinesMayKeepHasCandidatesAndNoLine) {
  leak_into_what_backward_frees();
  sample("/job/train.py(40): plot", 0);
  EXPECT_EQ(finding("memory-leak").location, "");
  EXPECT_THAT(finding("memory-leak").summary, HasSubstr("at train.py:30, train.py:40."));
}

TEST_F(ProcessLeak, InTheFrameworkAloneIsLikelyTheHeap) {
  leak_into_what_backward_frees();
  sample("/job/train.py(40): plot", 0);
  EXPECT_THAT(finding("memory-leak").fix, HasSubstr("malloc_trim"));
  EXPECT_THAT(finding("memory-leak").summary, testing::Not(HasSubstr("At this rate")));
}

TEST_F(ProcessLeak, InTheFrameworkAloneNeedsManySteps) {
  leak_into_what_backward_frees();
  sample("/job/train.py(40): plot", 0);
  options.steps = {30, 75};
  EXPECT_EQ(status("memory-leak"), Status::not_checked);
}

TEST_F(ProcessLeak, IsPutDownToTheLineThatHandsEnoughToNumPy) {
  leak_into_what_backward_frees();
  for (const auto& [line, shapes] : {std::pair{50U, "[[512,1024]]"}, {51U, "[[8]]"}}) {
    const auto site =
        job.catalog.intern(trace::Site{.name = job.catalog.intern("aten::resolve_conj"),
                                       .kind = trace::Kind::op,
                                       .file = job.catalog.intern("/job/train.py"),
                                       .line = line});
    for (int step = 0; step < 100; ++step) {
      job.sink.add(trace::Span{
          .start_ns = ns(10 * step + 9.1) + 10 * std::int64_t{line},
          .duration_ns = 1,
          .thread = job.thread,
          .site = site,
          .arguments = job.catalog.intern(trace::Arguments{.shapes = job.catalog.intern(shapes)})});
    }
  }
  EXPECT_EQ(finding("memory-leak").location, "/job/train.py:50");
}

TEST_F(ProcessLeak, OfAFewMegabytesIsFoundIfItIsEven) {
  grow([](int ms) { return 200 + ms / 25; });
  EXPECT_EQ(status("memory-leak"), Status::finding);
}

TEST_F(ProcessLeak, OfAFewMegabytesMayBeWarmUpWhereThereAreWorkers) {
  grow([](int ms) { return 200 + ms / 25; });
  for (int worker = 0; worker < 4; ++worker) grow([](int ms) { return ms / 25; }, add_worker());
  job.memory({.time_ns = 1, .address = 64, .bytes = 1024});
  EXPECT_EQ(status("memory-leak"), Status::not_checked);
}

TEST_F(MachineRules, MemoryThatGrowsInTooFewReadingsIsNotClean) {
  for (int step = 0; step < 16; ++step) end_step(10);
  hold({{cpu_time, 1}});
  read(own_memory, [](int ms) { return (200 + ms) * mib; });
  job.memory({.time_ns = 1, .address = 64, .bytes = 1024});
  EXPECT_EQ(status("memory-leak"), Status::not_checked);
}

TEST_F(ProcessLeak, InTheWorkersIsTheirs) {
  grow([](int) { return 200; });
  for (int worker = 0; worker < 2; ++worker) grow([](int ms) { return ms / 10; }, add_worker());
  EXPECT_EQ(evidence("memory-leak", "memory"), "workers");
  EXPECT_EQ(evidence<std::int64_t>("memory-leak", "bytes_per_step"), 2 << 20);
}

TEST_F(ProcessLeak, OfKeptBatchesFillsSharedMemory) {
  read(shared_memory, [](int ms) { return ms * mib / 10; });
  read(shm_free, [](int ms) { return (500 - std::floor(ms / 10.0)) * mib; });
  EXPECT_THAT(finding("memory-leak").summary, HasSubstr("/dev/shm is full in 4.05 s"));
}

TEST_F(ProcessLeak, OfTensorsIsToldOnce) {
  grow([](int ms) { return 200 + ms / 5; });
  for (std::int64_t step = 0; step < 100; ++step)
    job.memory({.time_ns = ns(10.0 * static_cast<double>(step) + 1),
                .address = (step + 1) << 24,
                .bytes = 2 << 20});
  EXPECT_THAT(finding("memory-leak").summary, testing::StartsWith("Live memory on cpu"));
  EXPECT_THAT(finding("memory-leak").summary, testing::Not(HasSubstr("own memory")));
  EXPECT_EQ(evidence<std::int64_t>("memory-leak", "time_left_ns"), ns(10'000));
}

TEST_F(ProcessLeak, IsNoCacheThatHasFilled) {
  grow([](int ms) { return 200 + std::min(ms, 800) / 2; });
  EXPECT_NE(status("memory-leak"), Status::finding);
}

TEST_F(ProcessLeak, IsNoSawAndNoSingleJump) {
  grow([](int ms) { return 200 + ms % 500; });
  grow([](int ms) { return ms / 100 + (ms > 600 ? 300 : 0); }, add_worker());
  EXPECT_NE(status("memory-leak"), Status::finding);
}

TEST_F(ProcessLeak, IsNoBufferThatWasReservedAndFits) {
  read(own_memory, [](int ms) { return (200 + std::floor(ms / 5.0)) * mib; });
  hold({{reserved_memory, 1500 * mib}});
  EXPECT_NE(status("memory-leak"), Status::finding);
}

}  // namespace
}  // namespace stepscope::analyzer
