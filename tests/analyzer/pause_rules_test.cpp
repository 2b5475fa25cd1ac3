// Collections, checkpoints and evaluation: their rules, and what they do to steps and the run.
#include "tests/analyzer/gpu_fixture.h"
#include "tests/analyzer/sampled_loop_fixture.h"
#include "trace/model/process_facts.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using trace::Kind;
using trace::Role;

class PausingLoop : public SampledLoop {
 protected:
  trace::Source& source() { return job.catalog.sources[job.source]; }
  void as_recording() {
    source().metadata = {{"torch_version", "2.13.0"}, {"records_pauses", "true"}};
  }
  void set_life(double end_ms, double first_step_ms) {
    trace::note_process_start(source(), 0);
    trace::note_step(source(), {.start_ns = ns(first_step_ms)});
    trace::note_process_end(source(), ns(end_ms));
  }

  trace::SiteId line(std::string_view name, Role role, std::uint32_t number) {
    return job.catalog.intern(trace::Site{.name = job.catalog.intern(name),
                                          .role = role,
                                          .file = job.catalog.intern("train.py"),
                                          .line = number});
  }
  // A pause, if it has a length, and then 10 ms of training.
  void train_after(trace::SiteId pause, double pause_ms) {
    if (pause_ms > 0) add_span(pause, now_ms, now_ms + pause_ms);
    op("aten::mm", Role::matmul, now_ms + pause_ms, now_ms + pause_ms + 6);
    range("backward", Role::backward_pass, now_ms + pause_ms + 6, now_ms + pause_ms + 10);
    end_step(pause_ms + 10);
  }
  // The pause is in steps 1, 1 + every, and so on.
  void train(int steps, trace::SiteId pause, double pause_ms, int every) {
    for (int at = 0; at < steps; ++at)
      train_after(pause, (at + every - 1) % every == 0 ? pause_ms : 0);
  }
  const RankReport& rank() { return result().ranks.at(0); }
};

TEST_F(PausingLoop, AnExplicitCollectionIsNamedByItsLine) {
  train(20, line("gc.collect", Role::garbage_collection, 7), 30, 1);
  const Finding& found = finding("garbage-collection");
  EXPECT_EQ(found.location, "train.py:7");
  EXPECT_THAT(found.fix, HasSubstr("Remove the call"));
  EXPECT_THAT(found.saving_ns_per_step, is_about(30));
}

TEST_F(PausingLoop, AutomaticCollectionsOnAnyThreadAreCuredByFreezing) {
  const auto helper = job.catalog.threads.add({.source = job.source, .pid = 10, .tid = 12});
  for (int at = 0; at < 20; ++at) {
    if (at % 5 == 2) {
      job.sink.add(trace::Span{.start_ns = ns(now_ms),
                               .duration_ns = ns(20),
                               .thread = helper,
                               .site = job.site("garbage collection, generation 2", Kind::range,
                                                Role::garbage_collection)});
    }
    op("aten::mm", Role::matmul, now_ms + (at % 5 == 2 ? 20 : 0), now_ms + (at % 5 == 2 ? 26 : 6));
    range("backward", Role::backward_pass, now_ms + (at % 5 == 2 ? 26 : 6),
          now_ms + (at % 5 == 2 ? 30 : 10));
    end_step(at % 5 == 2 ? 30 : 10);
  }
  EXPECT_THAT(finding("garbage-collection").fix, HasSubstr("gc.freeze()"));
  EXPECT_THAT(finding("garbage-collection").saving_ns_per_step, is_about(4));
}

TEST_F(PausingLoop, OneLongCollectionIsNoHabit) {
  as_recording();
  const auto site = line("garbage collection, generation 2", Role::garbage_collection, 0);
  for (int at = 0; at < 40; ++at) train_after(site, at == 25 ? 150 : 0.1);
  EXPECT_EQ(status("garbage-collection"), Status::clean);
}

TEST_F(PausingLoop, RanksThatEachCollectSeldomAddUp) {
  for (int number = 0; number < 8; ++number) {
    const auto id = number == 0 ? job.source : job.catalog.sources.add({.rank = number});
    job.catalog.sources[id].world_size = 8;
    for (int step = 0; step < 16; ++step) {
      job.sink.add(trace::Step{.number = step,
                               .start_ns = ns(100 * step),
                               .duration_ns = ns(100),
                               .garbage_collection_ns = step % 8 == number ? ns(20) : 0,
                               .source = id,
                               .has_detail = false});
    }
  }
  EXPECT_THAT(finding("garbage-collection").title, HasSubstr("take turns"));
  EXPECT_THAT(finding("garbage-collection").saving_ns_per_step, is_about(20));
}

TEST_F(PausingLoop, FrequentCheckpointsSaveTheirMeanAndLeaveTheMedianAlone) {
  train(40, line("torch.save", Role::checkpoint, 9), 40, 2);
  const Finding& found = result().findings.at(0);
  EXPECT_EQ(found.rule, "checkpoint-stall");
  EXPECT_EQ(found.location, "train.py:9");
  EXPECT_THAT(found.fix, HasSubstr("every 200 steps"));
  EXPECT_THAT(found.saving_ns_per_step, is_about(19.8));
  EXPECT_EQ(rank().step_times->median_ns, ns(10));
}

TEST_F(PausingLoop, ASingleCheckpointCountsIfItIsLong) {
  train(20, line("torch.save", Role::checkpoint, 9), 1500, 20);
  EXPECT_EQ(finding("checkpoint-stall").location, "train.py:9");
}

TEST_F(PausingLoop, ASingleShortCheckpointIsNormal) {
  train(20, line("torch.save", Role::checkpoint, 9), 150, 20);
  EXPECT_EQ(status("checkpoint-stall"), Status::clean);
}

TEST_F(PausingLoop, TheFixSpeaksTheTrainersWords) {
  train(40, line("transformers.Trainer evaluation", Role::evaluation, 9), 100, 10);
  EXPECT_THAT(finding("evaluation-share").fix, HasSubstr("eval_steps=200"));
  EXPECT_THAT(finding("evaluation-share").saving_ns_per_step, is_about(9.5));
}

TEST_F(PausingLoop, AShortTrialGetsTheVerdictAndTheRhythmOfTheRealRun) {
  as_recording();
  now_ms = 10'000;
  const auto evaluation = line("evaluation", Role::evaluation, 9);
  const auto save = line("torch.save", Role::checkpoint, 10);
  for (int at = 0; at < 40; ++at) {
    if (at % 10 == 5) {
      train_after(save, 12);
    } else {
      train_after(evaluation, at > 0 && at % 10 == 0 ? 60 : 0);
    }
  }
  set_life(12'000, 10'000);
  EXPECT_THAT(finding("evaluation-share").summary, HasSubstr("every 10 steps"));
  EXPECT_EQ(status("checkpoint-stall"), Status::finding);
}

TEST_F(PausingLoop, AnEarlyEvaluationIsNoWarmUp) {
  const auto site = line("evaluation", Role::evaluation, 9);
  train_after(site, 100);
  train(60, site, 0, 1);
  EXPECT_EQ(rank().warmup_steps, 0);
}

TEST_F(PausingLoop, ARarePauseInAWindowOfDetailCountsAsSeldomAsItComes) {
  const auto site = line("evaluation", Role::evaluation, 9);
  train(4, site, 500, 50);
  for (int number = 4; number < 200; ++number) {
    const double pause_ms = number % 50 == 1 ? 500 : 0;
    job.sink.add(trace::Step{.number = number,
                             .start_ns = ns(now_ms),
                             .duration_ns = ns(10 + pause_ms),
                             .evaluation_ns = ns(pause_ms),
                             .source = job.source,
                             .has_detail = false});
    now_ms += 10 + pause_ms;
  }
  EXPECT_EQ(rank().steady_steps, 3);
  EXPECT_EQ(finding("evaluation-share").location, "train.py:9");
  EXPECT_THAT(finding("evaluation-share").saving_ns_per_step, is_about(9.5));
}

TEST_F(PausingLoop, TheRunIsDividedExactlyAndItsFinalPausesAreNoFault) {
  as_recording();
  now_ms = 300;
  train(20, line("torch.save", Role::checkpoint, 9), 0, 1);
  add_span(line("evaluation", Role::evaluation, 11), 500, 800);
  add_span(line("torch.save", Role::checkpoint, 12), 800, 900);
  set_life(950, 300);
  const WallTime time = rank().host.wall_time.value();
  EXPECT_THAT((std::array{time.startup_ns, time.training_ns, time.evaluation_ns, time.checkpoint_ns,
                          time.compile_ns, time.other_ns}),
              testing::ElementsAre(ns(300), ns(200), ns(300), ns(100), 0, ns(50)));
  EXPECT_EQ(status("evaluation-share"), Status::clean);
  EXPECT_EQ(status("checkpoint-stall"), Status::clean);
}

TEST_F(PausingLoop, AProfilesFramesAndRangesShowItsPauses) {
  const auto save = job.site("torch/serialization.py(850): save", Kind::frame);
  const auto validation =
      job.site("[pl][profile][Strategy]SingleDeviceStrategy.validation_step", Kind::range);
  for (int at = 0; at < 12; ++at)
    train_after(at % 2 == 0 ? save : validation, at % 2 == 0 ? 20 : 30);
  EXPECT_EQ(rank().host.wall_time->checkpoint_ns, ns(120));
  EXPECT_EQ(rank().steps[1].evaluation_ns, ns(30));
  EXPECT_THAT(finding("evaluation-share").fix, HasSubstr("val_check_interval"));
}

TEST_F(PausingLoop, ARangeThatTrainsIsNoEvaluationWhateverItsName) {
  range("evaluate", Role::none, 0, 100);
  train(10, {}, 0, 1);
  EXPECT_EQ(rank().host.wall_time->evaluation_ns, 0);
  EXPECT_EQ(status("evaluation-share"), Status::not_checked);
}

class Startup : public PausingLoop {
 protected:
  void start_with(const std::string& stack) {
    as_recording();
    sample({"<frozen importlib._bootstrap>(1360): _find_and_load\n/job/train.py(1): <module>"}, 0,
           900);
    sample({stack}, 900, 1700);
    now_ms = 1700;
    add_steps(30, in_model(), 0);
    set_life(2000, 1700);
  }
};

TEST_F(Startup, TheScriptsOwnCodeIsNamedAndPaidOnce) {
  start_with(
      "/job/data.py(5): tokenize\n<frozen importlib._bootstrap>(1360): "
      "_find_and_load\n/job/train.py(2): <module>");
  const Finding& found = finding("slow-startup");
  EXPECT_EQ(found.location, "/job/data.py:5");
  EXPECT_THAT(found.saving_ns, is_about(800));
  EXPECT_EQ(found.saving_ns_per_step, std::nullopt);
}

TEST_F(Startup, ALibrarysLateImportIsNotTheScripts) {
  start_with(
      "/env/site-packages/torch/_dynamo/utils.py(9): <module>\n<frozen "
      "importlib._bootstrap>(1360): _find_and_load\n"
      "/env/site-packages/torch/optim/optimizer.py(400): __init__\n/job/train.py(9): <module>");
  EXPECT_EQ(status("slow-startup"), Status::clean);
}

TEST_F(PausingLoop, AnomalyModeCostsItsTracebacksAndItsTests) {
  as_recording();
  source().metadata["setting anomaly_mode"] = "on\ntrain.py:3";
  for (int at = 0; at < 10; ++at) {
    const auto add_node = [&](std::string_view name, Kind kind, double from_ms, double to_ms) {
      job.sink.add(trace::Span{.start_ns = ns(now_ms + from_ms),
                               .duration_ns = ns(to_ms - from_ms),
                               .sequence = at,
                               .thread = job.thread,
                               .site = job.site(name, kind)});
    };
    add_node("aten::addmm", Kind::op, 0, 6);
    op("aten::expand", Role::view, now_ms + 4, now_ms + 5);
    add_node("AddmmBackward0", Kind::backward, 6, 10);
    op("aten::isnan", Role::none, now_ms + 8, now_ms + 9);
    op("aten::item", Role::none, now_ms + 9, now_ms + 10);
    end_step(10);
  }
  EXPECT_EQ(finding("debug-mode").location, "train.py:3");
  EXPECT_THAT(finding("debug-mode").saving_ns_per_step, is_about(6));
  EXPECT_EQ(rank().host.settings.at(0).name, "anomaly_mode");
}

TEST_F(PausingLoop, ASettingForGpusIsHarmlessWithoutOne) {
  as_recording();
  source().metadata["setting CUDA_LAUNCH_BLOCKING"] = "1\n";
  train(10, {}, 0, 1);
  EXPECT_EQ(status("debug-mode"), Status::clean);
}

using GpuPauses = GpuAnalysis;

TEST_F(GpuPauses, ACollectionThatTheQueueHidesCostsNothing) {
  job.catalog.sources[job.source].metadata["records_pauses"] = "true";
  steps_of(1000, [&](std::int64_t at) {
    kernel("gemm", at, {at + 2, at + 990});
    op("gc.collect", Role::garbage_collection, {at + 10, at + 500});
    call("cudaStreamSynchronize", {at + 500, at + 995});
  });
  EXPECT_EQ(status_of("garbage-collection"), Status::clean);
}

TEST_F(GpuPauses, LaunchesThatLastUntilTheirKernelsEndAreBlocking) {
  std::int64_t number = 0;
  steps_of(1000, [&](std::int64_t start) {
    for (std::int64_t at = start; at < start + 1000; at += 200) {
      call("cudaLaunchKernel", {at + 95, at + 200});
      job.on_gpu("gemm", (at + 100) * us, (at + 200) * us, {.stream = 7, .correlation = ++number});
    }
  });
  EXPECT_THAT(finding_of("debug-mode").fix, HasSubstr("CUDA_LAUNCH_BLOCKING"));
  EXPECT_THAT(finding_of("debug-mode").saving_ns_per_step, is_about_us(475, 30));
}

TEST_F(GpuPauses, ATraceOfFirstCallsAsksForWarmUp) {
  call("cudaFree", {0, 900'000});
  kernel("gemm", 900'000, {900'010, 1'000'000});
  EXPECT_EQ(result().findings.at(0).rule, "slow-startup");
  EXPECT_THAT(finding_of("slow-startup").saving_ns, is_about_us(900'000));
}

}  // namespace
}  // namespace stepscope::analyzer
