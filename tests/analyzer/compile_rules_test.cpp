// Times are in milliseconds.
#include "tests/analyzer/timed_loop_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using trace::CompileAction;
using trace::Role;

class CompileRules : public TimedLoop {
 protected:
  void event(CompileAction action, double duration_ms = 0, std::int64_t variant = trace::absent,
             std::string_view location = "train.py:7") {
    const bool is_guard = action == CompileAction::recompile;
    job.sink.add(trace::Compile{.start_ns = ns(now_ms),
                                .duration_ns = ns(duration_ms),
                                .variant = variant,
                                .thread = job.thread,
                                .function = job.catalog.intern("augment"),
                                .location = job.catalog.intern(location),
                                .reason = job.catalog.intern(is_guard ? "angle == 1" : "item"),
                                .action = action,
                                .guard_kind = trace::GuardKind::value});
  }
  void call(const std::string& manner, double duration_ms) {
    add_span(job.catalog.intern(trace::Site{.name = job.catalog.intern(manner + " augment"),
                                            .file = job.catalog.intern("train.py"),
                                            .line = 7}),
             now_ms, now_ms + duration_ms);
  }
  // Three steps whose call takes 2 ms, and three past the limit in which it takes 8.
  void add_run_that_hits_the_limit() {
    for (int step = 0; step < 6; ++step) {
      if (step == 3) event(CompileAction::limit_hit);
      if (step == 3) event(CompileAction::eager_fallback);
      call(step < 3 ? "compiled" : "uncompiled", step < 3 ? 2 : 8);
      end_step(20);
    }
  }
};

TEST_F(CompileRules, EventsAloneGiveFindings) {
  for (; now_ms < 3; ++now_ms) event(CompileAction::recompile);
  event(CompileAction::limit_hit);
  event(CompileAction::graph_break, 0, 0, "model.py:32");
  EXPECT_THAT(finding("recompile").summary, HasSubstr("3 times for angle == 1"));
  EXPECT_THAT(finding("recompile-limit").fix, HasSubstr("as a tensor"));
  EXPECT_EQ(finding("recompile-limit").location, "train.py:7");
  EXPECT_EQ(finding("graph-break").location, "model.py:32");
  for (const Finding& each : result().findings) {
    EXPECT_EQ(each.saving_ns_per_step, std::nullopt);
    EXPECT_EQ(each.observed_ns, std::nullopt);
  }
}

TEST_F(CompileRules, TwoRecompilesOfEachOfTwoFunctionsAreClean) {
  for (; now_ms < 2; ++now_ms) {
    event(CompileAction::recompile);
    event(CompileAction::recompile, 0, 1, "other.py:1");
  }
  for (const char* rule : {"recompile", "recompile-limit", "graph-break"}) {
    EXPECT_EQ(status(rule), Status::clean);
  }
}

TEST_F(CompileRules, RecompilesThatRunNothingAreSavedWhole) {
  for (int step = 0; step < 4; ++step) {
    event(CompileAction::recompile, 30);
    end_step(40);
  }
  EXPECT_THAT(finding("recompile").saving_ns_per_step, is_about(30));
  EXPECT_EQ(result().ranks[0].steps[1].compile_ns, ns(30));
}

TEST_F(CompileRules, RecompilesThatEndArePaidOnce) {
  for (int step = 0; step < 20; ++step) {
    const bool recompiles = step >= 5 && step < 8;
    if (recompiles) event(CompileAction::recompile, 300);
    end_step(recompiles ? 310 : 10);
  }
  EXPECT_EQ(finding("recompile").saving_ns, ns(900));
  for (const Finding& each : result().findings)
    EXPECT_EQ(each.saving_ns_per_step, std::nullopt) << each.rule;
}

TEST_F(CompileRules, ARecompileThatRunsTheFunctionKeepsTheCall) {
  for (int step = 0; step < 4; ++step) {
    event(CompileAction::recompile, 30);
    call("compile", 30);
    op("mm", Role::matmul, now_ms + 1, now_ms + 13);
    end_step(40);
  }
  EXPECT_THAT(finding("recompile").saving_ns_per_step, is_about(18));
}

TEST_F(CompileRules, OperatorsInACompileAreComputeOnlyIfTheyReallyRan) {
  for (const bool is_traced_call : {true, false}) {
    event(CompileAction::recompile, 30);
    if (is_traced_call) call("compile", 30);
    op("mm", Role::matmul, now_ms + 1, now_ms + 13);
    end_step(40);
  }
  const auto& steps = result().ranks[0].parts.by_step;
  EXPECT_EQ(steps.at(0)[Part::compile], ns(18));
  EXPECT_EQ(steps.at(0)[Part::compute], ns(12));
  EXPECT_EQ(steps.at(1)[Part::compile], ns(30));
  EXPECT_EQ(steps.at(1)[Part::compute], 0);
}

TEST_F(CompileRules, CallsPastTheLimitWouldTakeWhatTheCompiledOnesDid) {
  add_run_that_hits_the_limit();
  EXPECT_THAT(finding("recompile-limit").saving_ns_per_step, is_about(3));
  EXPECT_THAT(finding("recompile-limit").summary, HasSubstr("3 calls ran uncompiled"));
}

TEST_F(CompileRules, ALimitStillHoldsInLaterSteps) {
  add_run_that_hits_the_limit();
  options.steps = {.first = 4, .last = 5};
  EXPECT_THAT(finding("recompile-limit").saving_ns_per_step, is_about(6));
}

TEST_F(CompileRules, WithoutABreakEachChainWouldTakeItsSlowestOperator) {
  event(CompileAction::graph_break, 0, 0);
  for (int step = 0; step < 4; ++step) {
    event(CompileAction::eager_fallback, 0, 0);
    call("uncompiled", 16);
    op("add", Role::elementwise, now_ms, now_ms + 2);
    op("exp", Role::elementwise, now_ms + 2, now_ms + 5);
    op("mm", Role::matmul, now_ms + 5, now_ms + 15);
    op("add", Role::elementwise, now_ms + 15, now_ms + 16);
    end_step(20);
  }
  EXPECT_THAT(finding("graph-break").saving_ns_per_step, is_about(2));
}

TEST_F(CompileRules, ACopyBetweenDevicesIsAFindingWithoutAnEstimate) {
  event(CompileAction::device_copy);
  end_step(10);
  EXPECT_THAT(finding("graph-break").title, HasSubstr("between devices"));
  EXPECT_EQ(finding("graph-break").saving_ns_per_step, std::nullopt);
}

TEST_F(CompileRules, EagerCodeIsClean) {
  op("mm", Role::matmul, 0, 10);
  EXPECT_EQ(status("graph-break"), Status::clean);
}

TEST_F(CompileRules, CompiledCodeWithoutTheCompilersEventsIsNotChecked) {
  op("mm", Role::matmul, 0, 10);
  job.catalog.sources[job.source].metadata["runs_compiled_code"] = "true";
  for (const char* rule : {"recompile", "recompile-limit", "graph-break"}) {
    EXPECT_EQ(status(rule), Status::not_checked);
  }
}

}  // namespace
}  // namespace stepscope::analyzer
