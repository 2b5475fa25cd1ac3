#include "tests/analyzer/operators_fixture.h"

namespace stepscope::analyzer {
namespace {

class Owners : public OperatorAnalysis {
 protected:
  void measure() { owners = finish().ranks.at(0).owners; }
  WorkTime phase(Phase which) const { return owners.phases.at(static_cast<std::size_t>(which)); }
  const ModuleTime& module(std::string_view path) const {
    return owners.modules.at(std::ranges::find(owners.modules, path, &ModuleTime::path) -
                             owners.modules.begin());
  }

  void on_autograd_thread(const std::function<void()>& work) {
    const auto main =
        std::exchange(job.thread, job.catalog.threads.add({.source = job.source, .tid = 12}));
    work();
    job.thread = main;
  }

  TimeByOwner owners;
};

TEST_F(Owners, BackwardWorkOnAnotherThreadGoesToItsForwardModuleAndLine) {
  call("nn.Module: Net_0", {.kind = Kind::module, .ns = 10}, [&] {
    call("aten::to", {.sequence = 5});  // It has the number too, but made no node.
    call("train.py(7): forward", {.kind = Kind::frame, .ns = 20, .line = 7}, [&] {
      call("nn.Module: Linear_0", {.kind = Kind::module, .ns = 30},
           [&] { call("aten::mm", {.sequence = 5, .ns = 99}, [&] { kernel(40); }); });
    });
  });
  call("train.py(20): step", {.kind = Kind::frame, .ns = 1, .line = 20}, [&] {
    ++now_ns;
    on_autograd_thread([&] {
      call("MmBackward0", {.kind = Kind::backward, .sequence = 5, .ns = 199}, [&] { kernel(80); });
      call("AccumulateGrad", {.kind = Kind::backward, .ns = 50});
    });
  });
  measure();

  const ModuleTime& linear = module("Net_0.Linear_0");
  EXPECT_EQ(linear.parent, "Net_0");
  EXPECT_EQ(linear.own, (WorkTime{130 + 250, 120}));
  EXPECT_EQ(linear.backward, (WorkTime{250, 80}));
  EXPECT_EQ(module("Net_0").own, (WorkTime{130, 0}));
  EXPECT_EQ(module("Net_0").total, (WorkTime{510, 120}));
  EXPECT_EQ(owners.lines.at(0).location, "train.py:7 (function forward)");
  EXPECT_EQ(owners.lines.at(0).own, (WorkTime{400, 120}));
  EXPECT_EQ(owners.lines.at(1).own,
            (WorkTime{2, 0}));  // Its wait for autograd is not counted again.
}

TEST_F(Owners, AWrappersHooksAreTheTimeOfNoModuleOrOperatorAroundThem) {
  call("FSDP::pre_forward (0)", {.kind = Kind::range, .ns = 10}, [&] {
    call("aten::copy_", {.ns = 1000, .module = "Net"});
    call("RegisterPostBackwardFunction", {.sequence = 1, .ns = 20, .module = "Net"});
  });
  call("aten::layer_norm", {.sequence = 2, .ns = 100, .module = "Net.norm"},
       [&] { call("_c10d_functional::wait_tensor", {.ns = 3000, .module = "Net.norm"}); });
  call("NormBackward", {.kind = Kind::backward, .sequence = 2, .ns = 200, .module = "Net.norm"},
       [&] { call("FSDP::pre_backward (0)", {.kind = Kind::range, .ns = 5000}); });
  call("HookBackward", {.kind = Kind::backward, .sequence = 1, .ns = 400, .module = "Net"});
  call("AccumulateGrad", {.kind = Kind::backward, .ns = 1},
       [&] { call("torch::distributed::reducer::mul_out", {.ns = 700}); });
  const RankReport rank = finish().ranks.at(0);
  owners = rank.owners;

  EXPECT_EQ(module("Net").total.host_ns, 300);
  EXPECT_EQ(module("(FSDP's hooks)").own.host_ns, 6431);
  EXPECT_EQ(module("(redistribution)").own.host_ns, 3000);
  EXPECT_EQ(module("(DDP's hooks)").own.host_ns, 700);
  std::map<std::string, std::int64_t> on_path;
  for (const auto& entry : rank.critical_path.entries) on_path[entry.name] = entry.total_ns;
  EXPECT_EQ(on_path["aten::layer_norm"], 100);
  EXPECT_EQ(on_path["NormBackward"], 200);
  EXPECT_EQ(on_path["FSDP::pre_backward (0)"], 5000);
}

TEST_F(Owners, WithoutOperatorsAutogradsLaunchesAreBackwardAndForwardIsUnmarked) {
  kernel(40);
  call("backward", {.kind = Kind::range, .role = Role::backward_pass, .ns = 10},
       [&] { on_autograd_thread([&] { kernel(80); }); });
  call("step", {.kind = Kind::range, .role = Role::optimizer_step, .ns = 10}, [&] { kernel(5); });
  measure();

  EXPECT_EQ(phase(Phase::backward).gpu_ns, 80);
  EXPECT_EQ(phase(Phase::optimizer).gpu_ns, 5);
  EXPECT_EQ(phase(Phase::other).gpu_ns, 40);
  EXPECT_EQ(phase(Phase::forward), WorkTime{});
  EXPECT_THAT(owners.is_unmarked, ::testing::ElementsAre(true, false, false, true, false));
}

TEST_F(Owners, PhasesDivideTheStepWithoutModulesOrFrames) {
  call("next", {.kind = Kind::range, .role = Role::loader_work, .ns = 1},
       [&] { call("aten::stack", {}); });
  call("aten::to", {.ns = 7});
  call("aten::mm", {.sequence = 1});
  now_ns += 5;
  call("aten::sum", {.sequence = 2});
  on_autograd_thread([&] {
    call("SumBackward", {.kind = Kind::backward, .sequence = 2});
    call("aten::add", {.ns = 30});
    call("MmBackward", {.kind = Kind::backward, .sequence = 1});
  });
  call("aten::norm", {.ns = 11});
  call("step", {.kind = Kind::range, .role = Role::optimizer_step, .ns = 2},
       [&] { call("aten::add_", {}); });
  now_ns += 1000;
  measure();

  EXPECT_EQ(phase(Phase::data).host_ns, 101);
  EXPECT_EQ(phase(Phase::forward).host_ns, 205);
  EXPECT_EQ(phase(Phase::backward).host_ns, 230);
  EXPECT_EQ(phase(Phase::optimizer).host_ns, 102);
  EXPECT_EQ(phase(Phase::other).host_ns, 7 + 11 + 1000);
  EXPECT_THAT(owners.modules, testing::IsEmpty());
}

TEST_F(Owners, AClosureInsideTheOptimizerKeepsItsPhases) {
  call("step", {.kind = Kind::range, .role = Role::optimizer_step, .ns = 1}, [&] {
    call("aten::mm", {.sequence = 1});
    call("aten::detach", {.ns = 3});
    call("MmBackward", {.kind = Kind::backward, .sequence = 1, .ns = 200});
    call("aten::add_", {.ns = 40});
  });
  measure();

  EXPECT_EQ(phase(Phase::forward).host_ns, 103);
  EXPECT_EQ(phase(Phase::backward).host_ns, 200);
  EXPECT_EQ(phase(Phase::optimizer).host_ns, 41);
}

TEST_F(Owners, DeclaredPathsNestByTheirDots) {
  call("aten::mm", {.module = "Net.encoder.0", .line = 3});
  call("aten::mm", {.ns = 50, .module = "Net.encoder.1", .line = 3});
  measure();

  EXPECT_EQ(module("Net.encoder").own.host_ns, 0);
  EXPECT_EQ(module("Net").total.host_ns, 150);
  ASSERT_EQ(owners.lines.size(), 1);
  EXPECT_EQ(owners.lines[0].location, "train.py:3");
}

}  // namespace
}  // namespace stepscope::analyzer
