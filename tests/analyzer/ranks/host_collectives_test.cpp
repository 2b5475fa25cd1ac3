// Collectives that gloo runs on a CPU. Times are in microseconds.
#include "analyzer/link/issuers.h"
#include "dialects/pytorch/names.h"
#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::ElementsAre;
using trace::Kind;

constexpr std::int64_t us = 1000;

class HostCollectives : public Analysis {
 protected:
  void add(std::string_view name, std::int64_t from_us, std::int64_t to_us,
           std::optional<trace::ThreadId> thread = {}) {
    const Kind kind = name.starts_with("gloo:") ? Kind::range : Kind::op;
    job.sink.add(trace::Span{.start_ns = from_us * us,
                             .duration_ns = (to_us - from_us) * us,
                             .thread = thread.value_or(job.thread),
                             .site = job.site(name, kind, pytorch::role_of(name))});
  }
  const LinkedRank& linked() {
    if (!model_) {
      add("Optimizer.step#SGD.step", 30'000, 30'010);
      model_ = std::move(builder).finish();
      rank_.emplace(model_->catalog, model_->ranks.at(0));
    }
    return *rank_;
  }
  std::int64_t waiting_us() { return linked().activity[Part::communication].total_ns() / us; }

  trace::ThreadId worker = job.catalog.threads.add({.source = job.source, .pid = 10, .tid = 12});

 private:
  std::optional<trace::Model> model_;
  std::optional<LinkedRank> rank_;
};

TEST_F(HostCollectives, WorkBesideASendIsNoWait) {
  add("c10d::send", 0, 20);
  add("gloo:send", 10, 10'010);
  add("aten::mm", 100, 10'000);
  add("c10d::recv_", 11'000, 11'020);
  add("gloo:recv", 11'010, 20'000);
  add("aten::mm", 11'100, 15'000);
  EXPECT_EQ(waiting_us(), 5'000);
  EXPECT_EQ(linked().nesting.parent.at(2), no_span);
}

TEST_F(HostCollectives, AnOperatorMayWaitForItsInput) {
  add("c10d::allreduce_", 0, 20);
  add("gloo:all_reduce", 30, 9'000, worker);
  add("aten::sum", 900, 9'500);
  add("_c10d_functional::wait_tensor", 1'000, 9'010);
  EXPECT_EQ(waiting_us(), 8'010);
  EXPECT_TRUE(linked().waits.at(0).blocked);
}

TEST_F(HostCollectives, AWorkerTakesThemInTheOrderOfTheirCalls) {
  add("c10d::allreduce_", 0, 20);
  add("c10d::_allgather_base_", 100, 120);
  add("c10d::_reduce_scatter_base_", 200, 220);
  add("gloo:all_reduce", 300, 1'000, worker);
  add("gloo:all_reduce", 1'000, 2'000, worker);
  add("gloo:all_gather", 2'000, 3'000, worker);
  EXPECT_THAT(find_issuers(linked()), ElementsAre(0, 2, 1));
}

}  // namespace
}  // namespace stepscope::analyzer
