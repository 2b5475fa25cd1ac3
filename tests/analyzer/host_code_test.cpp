// Times are in milliseconds.
#include "outline/outline.h"
#include "tests/analyzer/sampled_loop_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using trace::Kind;
using trace::Role;

class HostCodeRule : public SampledLoop {
 protected:
  const Doing logging{
      "/usr/lib/python3.12/json/encoder.py(258): JSONEncoder.iterencode\n"
      "/usr/lib/python3.12/json/__init__.py(231): dumps\n"
      "/job/train.py(130): log_metrics\n/job/train.py(24): main"};

  // The host launches so much work, and then runs its own code, in steps of that length.
  void add_gpu_steps(double kernel_ms, double outside_ms, double step_ms) {
    for (int at = 0; at < 10; ++at) {
      job.span("aten::mm", ns(now_ms), ns(now_ms + 0.05));
      job.launch(ns(now_ms + 0.01), at);
      job.on_gpu("sm80_xmma_gemm_bf16", ns(now_ms + 0.02), ns(now_ms + 0.02 + kernel_ms),
                 {.stream = 7, .correlation = at});
      sample(logging, now_ms, now_ms + outside_ms);
      job.span("cudaStreamSynchronize", ns(now_ms + outside_ms), ns(now_ms + step_ms),
               Kind::runtime);
      end_step(step_ms);
    }
  }

  static std::string under_trainer(const std::string& frames) {
    return frames +
           "\n/env/site-packages/fit/trainer.py(90): Trainer.train\n/job/train.py(50): <module>";
  }
  void add_trainer_steps(const std::vector<std::string>& chores) {
    const std::string loop = "/env/site-packages/fit/trainer.py(";
    for (int at = 0; at < 10; ++at) {
      op("aten::mm", Role::matmul, now_ms, now_ms + 20);
      sample(in_model(under_trainer(loop + "200): Trainer.loop")), now_ms, now_ms + 10);
      sample({under_trainer(std::string{torch} + "autograd/__init__.py(350): backward\n" + loop +
                            "201): Trainer.loop"),
              State::running, false},
             now_ms + 10, now_ms + 20);
      double time_ms = 20;
      for (const std::string& line : chores) {
        std::string frames = "/env/site-packages/fit/bar.py(5): draw\n";
        sample({under_trainer(frames.append(loop).append(line).append("): Trainer.loop"))},
               now_ms + time_ms, now_ms + time_ms + 1);
        time_ms += 1;
      }
      end_step(time_ms);
    }
  }
};

TEST_F(HostCodeRule, NamesTheLineAndWhatItCosts) {
  add_steps(10, logging, 5);
  const Finding& found = finding("host-code");
  EXPECT_EQ(found.location, "/job/train.py:130");
  EXPECT_THAT(found.summary, HasSubstr("log_metrics() at train.py:130, in dumps()"));
  EXPECT_THAT(found.saving_ns_per_step, is_about(5));
  const RankReport& rank = result().ranks.front();
  EXPECT_EQ(rank.parts.steady_ns[Part::python], rank.steady_steps * ns(5));
  EXPECT_EQ(rank.parts.steady_ns[Part::other_host], 0);
}

TEST_F(HostCodeRule, LinesAddUpToTheSteps) {
  add_steps(10, logging, 5);
  const RankReport& rank = result().ranks.front();
  const std::vector<PythonLine>& lines = rank.host.python.lines;
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0].total_ns + lines[1].total_ns, rank.steady_steps * ns(15));
  EXPECT_EQ(lines[0].callee, "Linear.forward");
  EXPECT_EQ(lines[0].python_ns, 0);
  EXPECT_EQ(lines[1].location, "/job/train.py:130");
  EXPECT_NEAR(lines[1].python_ns, rank.steady_steps * ns(5), 10);
  std::int64_t self_ns = 0;
  for (const FlameNode& node : rank.host.python.flame) self_ns += node.self_ns;
  EXPECT_EQ(self_ns, rank.steady_steps * ns(15));
}

TEST_F(HostCodeRule, ALineThatWaitsIsToldFromOneThatComputes) {
  add_steps(10, {"/job/train.py(31): post", State::sleeping, false}, 5);
  EXPECT_THAT(finding("host-code").fix, HasSubstr("waits"));
}

TEST_F(HostCodeRule, WorkInEveryFifthStepIsOneFinding) {
  for (int at = 0; at < 30; ++at) add_step(logging, at % 5 == 4 ? 30 : 0);
  ASSERT_EQ(outline::advice(result()).size(), 1);
  EXPECT_EQ(status("slow-step"), Status::finding);
  EXPECT_EQ(finding("host-code").location, "/job/train.py:130");
}

TEST_F(HostCodeRule, OneStallIsASlowStepWithItsLine) {
  for (int at = 0; at < 30; ++at) add_step(logging, at == 17 ? 40 : 0);
  EXPECT_EQ(status("host-code"), Status::clean);
  EXPECT_EQ(finding("slow-step").location, "/job/train.py:130");
}

TEST_F(HostCodeRule, AStallInWhichTheLoopHadNoCoreIsAHiccup) {
  for (int at = 0; at < 30; ++at)
    add_step({logging.stack, State::waiting_for_core}, at == 17 ? 40 : 0);
  EXPECT_THAT(result().findings, testing::IsEmpty());
}

TEST_F(HostCodeRule, SlowStepsThatComeRegularlyAreNoHiccups) {
  for (int at = 0; at < 100; ++at) {
    const double step_ms = at % 10 == 9 ? 25 : 10;
    op("aten::mm", Role::matmul, now_ms, now_ms + step_ms);
    end_step(step_ms);
  }
  EXPECT_THAT(finding("slow-step").title, HasSubstr("10 of"));
}

TEST_F(HostCodeRule, TheFrameworksOwnPythonIsNoFault) {
  add_steps(10, {in_model().stack}, 3);
  EXPECT_EQ(status("host-code"), Status::clean);
}

TEST_F(HostCodeRule, OurOwnHooksAreNoFault) {
  add_steps(10, {"/opt/lib/stepscope/python/stepscope/_probe.py(9): step\n/job/train.py(24): main"},
            3);
  EXPECT_EQ(status("host-code"), Status::clean);
}

TEST_F(HostCodeRule, CodeThatTheGpusQueueHidesCostsNothing) {
  add_gpu_steps(20, 15, 20.05);
  EXPECT_EQ(status("host-code"), Status::clean);
}

TEST_F(HostCodeRule, OnlyWhatOutlastsTheQueueIsSaved) {
  add_gpu_steps(20, 30, 30.01);
  EXPECT_THAT(finding("host-code").saving_ns_per_step, is_about(10));
}

TEST_F(HostCodeRule, UnderATrainerItGoesOnIntoTheLibrary) {
  add_trainer_steps({"210", "210", "210", "210", "210"});
  const Finding& found = finding("host-code");
  EXPECT_EQ(found.location, "/job/train.py:50");
  EXPECT_THAT(found.summary, HasSubstr("Trainer.loop() at trainer.py:210, in draw()"));
  const std::vector<PythonLine>& lines = result().ranks.front().host.python.lines;
  ASSERT_EQ(lines.size(), 3);
  EXPECT_FALSE(lines[2].is_users);
  EXPECT_EQ(lines[2].callee, "draw");
}

TEST_F(HostCodeRule, ATrainersManySmallChoresAreNoFault) {
  add_trainer_steps({"210", "211", "212", "213", "214"});
  EXPECT_EQ(status("host-code"), Status::clean);
}

TEST_F(HostCodeRule, StepsWithoutDetailAreJudgedByTheirSamples) {
  for (int at = 0; at < 20; ++at) {
    sample(in_model(), now_ms, now_ms + 10);
    sample(logging, now_ms + 10, now_ms + 15);
    if (at == 0) op("aten::mm", Role::matmul, 0, 15);
    job.sink.add(trace::Step{.number = at,
                             .start_ns = ns(now_ms),
                             .duration_ns = ns(15),
                             .source = job.source,
                             .has_detail = at == 0});
    now_ms += 15;
  }
  EXPECT_EQ(finding("host-code").location, "/job/train.py:130");
  EXPECT_THAT(finding("host-code").saving_ns_per_step, is_about(5));
}

TEST_F(HostCodeRule, AProfilersFramesServeAsSamples) {
  for (int at = 0; at < 5; ++at) {
    job.span("train.py(10): step", ns(now_ms), ns(now_ms + 30), Kind::frame);
    job.span("augment.py(31): blur", ns(now_ms), ns(now_ms + 20), Kind::frame);
    op("aten::mm", Role::matmul, now_ms + 20, now_ms + 30);
    end_step(30);
  }
  EXPECT_EQ(finding("host-code").location, "augment.py:31 (function blur)");
  EXPECT_THAT(finding("host-code").saving_ns_per_step, is_about(20));
  EXPECT_EQ(status("gil-contention"), Status::not_checked);
}

TEST_F(HostCodeRule, TimeThatNothingExplainsIsAFindingToo) {
  for (int at = 0; at < 5; ++at) {
    op("aten::mm", Role::matmul, now_ms, now_ms + 10);
    end_step(30);
  }
  EXPECT_THAT(finding("host-code").summary, HasSubstr("after aten::mm"));
  EXPECT_THAT(finding("host-code").fix, HasSubstr("with_stack=True"));
}

TEST_F(HostCodeRule, UnlessTheLoopHadNoCoreForAsLong) {
  for (int at = 0; at < 5; ++at) {
    op("aten::mm", Role::matmul, now_ms, now_ms + 10);
    end_step(30);
  }
  for (const char* counter : {"cpu_time", "loop_run_queue_delay"}) {
    machine_reading(counter, "ns", 0, 0);
    machine_reading(counter, "ns", now_ms, 1e6 * now_ms / 2);
  }
  EXPECT_EQ(status("host-code"), Status::clean);
}

class GilRule : public SampledLoop {
 protected:
  void add_busy_thread(std::int64_t pid) {
    const trace::ThreadId other =
        job.catalog.threads.add({.source = job.source, .pid = pid, .name = "monitor"});
    sample({"/job/watch.py(7): poll"}, 0, now_ms, other);
  }
};

TEST_F(GilRule, NamesTheThreadThatHoldsIt) {
  add_steps(10, {in_model().stack, State::waiting_for_gil, false}, 5);
  add_busy_thread(10);
  const Finding& found = finding("gil-contention");
  EXPECT_EQ(found.location, "/job/watch.py:7");
  EXPECT_THAT(found.summary, HasSubstr("monitor"));
  EXPECT_THAT(found.saving_ns_per_step, is_about(5));
  EXPECT_EQ(status("host-code"), Status::clean);
}

TEST_F(GilRule, AnotherProcessHasItsOwnGil) {
  add_steps(10, {in_model().stack, State::waiting_for_gil, false}, 5);
  add_busy_thread(99);
  EXPECT_EQ(status("gil-contention"), Status::clean);
}

TEST_F(GilRule, ABusyThreadThatNobodyWaitsForIsNoFault) {
  add_steps(10, in_model(), 0);
  add_busy_thread(10);
  EXPECT_EQ(status("gil-contention"), Status::clean);
}

class SlowdownRule : public SampledLoop {
 protected:
  const Doing summing{"/job/train.py(44): main"};

  void add_plain_steps(int count, double step_ms) {
    for (int at = 0; at < count; ++at) {
      op("aten::mm", Role::matmul, now_ms, now_ms + step_ms);
      end_step(step_ms);
    }
  }
};

TEST_F(SlowdownRule, GrowingWorkIsNamedByItsLine) {
  for (int at = 0; at < 100; ++at) add_step(summing, std::floor(at / 5.0));
  EXPECT_EQ(result().findings.front().rule, "slowdown");
  EXPECT_EQ(finding("slowdown").title, "Steps keep getting slower");
  EXPECT_EQ(finding("slowdown").location, "/job/train.py:44");
  EXPECT_NEAR(finding("slowdown").saving_ns_per_step.value_or(0), ns(9.5), ns(1));
  EXPECT_EQ(outline::advice(result()).size(), 1);
}

TEST_F(SlowdownRule, ASuddenChangeIsDatedToTheStep) {
  for (int at = 0; at < 100; ++at) add_step(summing, at < 43 ? 0 : 10);
  EXPECT_EQ(finding("slowdown").title, "Steps take 2.0 times as long from step 43 on");
}

TEST_F(SlowdownRule, AMachineThatIsSlowForASecondIsNoFinding) {
  add_plain_steps(50, 10);
  add_plain_steps(50, 15);
  EXPECT_EQ(status("slowdown"), Status::clean);
}

TEST_F(SlowdownRule, AFastStartAndOneHeldUpStepAreNoFinding) {
  add_plain_steps(6, 10);
  for (int at = 0; at < 54; ++at) {
    op("aten::mm", Role::matmul, now_ms, now_ms + (at == 49 ? 10 : 15));
    end_step(15);
  }
  EXPECT_EQ(status("slowdown"), Status::clean);
}

TEST_F(SlowdownRule, OneThatStaysSlowIs) {
  add_plain_steps(50, 1000);
  add_plain_steps(50, 1500);
  EXPECT_THAT(finding("slowdown").summary, HasSubstr("the same work takes longer"));
}

TEST_F(SlowdownRule, ARunThatRecoversIsClean) {
  add_plain_steps(40, 1000);
  add_plain_steps(40, 1500);
  add_plain_steps(20, 1000);
  EXPECT_EQ(status("slowdown"), Status::clean);
}

class SlowBatches : public SampledLoop {
 protected:
  // The loop makes each batch itself, and then uses it for 10 ms.
  void add_batches(const std::vector<double>& making_ms, const Doing& doing, double cores) {
    for (const double make_ms : making_ms) {
      range("fetch", Role::loader_work, now_ms, now_ms + make_ms);
      sample(doing, now_ms, now_ms + make_ms);
      op("aten::mm", Role::matmul, now_ms + make_ms, now_ms + make_ms + 10);
      end_step(make_ms + 10);
    }
    machine_reading("allowed_cores", "cores", 0, cores);
    machine_reading("cpu_time", "ns", 0, 0);
    machine_reading(
        "cpu_time", "ns", now_ms,
        1e6 * (doing.state == State::running ? now_ms
                                             : 10.0 * static_cast<double>(making_ms.size())));
  }

  const Doing decoding{"/job/data.py(41): decode\n/job/data.py(60): Images.__getitem__"};
};

TEST_F(SlowBatches, WithCoresToSpareWorkersAreTheFix) {
  add_batches(std::vector(10, 60.0), decoding, 16);
  const Finding& found = finding("input-bound");
  EXPECT_EQ(found.location, "/job/data.py:41");
  EXPECT_THAT(
      found.summary,
      HasSubstr("decode() at data.py:41 takes 60.0 ms of the 60.0 ms of a batch, computing"));
  EXPECT_THAT(found.fix, HasSubstr("Set num_workers to 6"));
}

TEST_F(SlowBatches, NoMoreWorkersAreAskedForThanCoresCanRun) {
  add_batches(std::vector(10, 60.0), decoding, 2);
  EXPECT_THAT(finding("input-bound").fix, testing::StartsWith("Make that line cheaper"));
  EXPECT_THAT(finding("input-bound").fix, HasSubstr("set num_workers to 2, which ends 58%"));
}

TEST_F(SlowBatches, WorkersThatWaitForStorageNeedNoCores) {
  add_batches(std::vector(10, 60.0), {decoding.stack, State::waiting_for_storage, false}, 2);
  EXPECT_THAT(finding("input-bound").summary, HasSubstr("waiting for storage"));
  EXPECT_THAT(finding("input-bound").fix, HasSubstr("Set num_workers to 6"));
}

TEST_F(SlowBatches, ALibrarysDataSetIsNamedByItsCostliestFunction) {
  add_batches(
      std::vector(10, 60.0),
      {"/env/site-packages/PIL/Image.py(9): Image.resize\n/env/site-packages/sets/folder.py(7): "
       "Folder.__getitem__\n" +
       std::string{torch} + "utils/data/_utils/fetch.py(54): fetch\n/job/train.py(11): main"},
      16);
  EXPECT_THAT(finding("input-bound").summary,
              HasSubstr("Image.resize() in Image.py takes 60.0 ms"));
}

TEST_F(SlowBatches, OneStalledFetchIsNoReasonForWorkers) {
  std::vector making_ms(86, 0.2);
  making_ms[40] = 500;
  add_batches(making_ms, decoding, 2);
  EXPECT_EQ(status("input-bound"), Status::clean);
  EXPECT_EQ(finding("slow-step").location, "/job/data.py:41");
}

}  // namespace
}  // namespace stepscope::analyzer
