// Plays a job of several ranks out on a clock, and writes what each rank would have traced.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <deque>
#include <map>
#include <set>

#include "tests/analyzer/analysis_fixture.h"
#include "trace/model/job_layout.h"
#include "trace/model/machine_counters.h"

namespace stepscope::analyzer {

class SimulatedJob : public testing::Test {
 protected:
  static constexpr std::int64_t ms = 1'000'000;
  using Ranks = std::vector<std::int64_t>;

  struct Exchange {
    std::string name = "all_reduce";
    std::string description;
    std::int64_t bytes = 1 << 20;
    double transfer_ms = 1;
    std::int64_t more_bytes_for_each_rank = 0;
  };

  static auto is_about_ms(double wanted) {
    return testing::AllOf(testing::Ge((wanted - 0.2) * ms), testing::Le((wanted + 0.2) * ms));
  }

  void start(std::int64_t world_size, std::int64_t ranks_per_host = 1000) {
    for (std::int64_t rank = 0; rank < world_size; ++rank) {
      players_.push_back({test::TraceSketch{untraced.contains(rank) ? elsewhere_ : builder_,
                                            {.framework = "pytorch",
                                             .host = fmt::format("node{}", rank / ranks_per_host),
                                             .rank = rank,
                                             .world_size = world_size}}});
    }
  }

  // From now on, that rank's clock is so far ahead.
  void set_clock(std::int64_t rank, std::int64_t ahead_ns) { players_[rank].ahead_ns = ahead_ns; }

  void compute(std::int64_t rank, double for_ms, std::int64_t flops = trace::absent) {
    Player& own = players_[rank];
    add_span(own, for_ms, own.sketch.site("matmul", trace::Kind::op, trace::Role::matmul),
             {.flops = flops});
  }
  void idle(std::int64_t rank, double for_ms) {
    players_[rank].now_ns += std::llround(for_ms * ms);
  }
  void collect_garbage(std::int64_t rank, double for_ms) {
    Player& own = players_[rank];
    add_span(own, for_ms,
             own.sketch.site("gc", trace::Kind::range, trace::Role::garbage_collection), {});
  }
  // For the time so far: a level, or how much an amount grew in a nanosecond.
  void hold(std::int64_t rank, trace::MachineCounter counter, double value) {
    Player& own = players_[rank];
    const auto& [name, unit, is_cumulative] = trace::facts_of(counter);
    for (std::int64_t ns = 0; ns <= own.now_ns; ns += 10 * ms) {
      own.sketch.sink.add(
          trace::CounterSample{.time_ns = ns,
                               .value = is_cumulative ? value * static_cast<double>(ns) : value,
                               .thread = own.sketch.thread,
                               .name = own.sketch.catalog.intern(name),
                               .unit = own.sketch.catalog.intern(unit)});
    }
  }
  void compute_all(double for_ms) {
    for (std::int64_t rank = 0; rank < std::ssize(players_); ++rank) compute(rank, for_ms);
  }
  void backward_all(double for_ms) {
    for (Player& own : players_)
      add_span(own, for_ms, own.sketch.site("MmBackward", trace::Kind::backward), {});
  }

  void meet(const Ranks& ranks, const Exchange& what) {
    std::int64_t last_ns = 0;
    for (const std::int64_t rank : ranks) last_ns = std::max(last_ns, players_[rank].now_ns);
    const trace::RankSet members{ranks};
    const std::string labels = names_groups
                                   ? fmt::format(R"({{"Process Group Name":"{}","Seq":{}}})",
                                                 members.text(), ++sequences_[members])
                                   : "";
    for (const std::int64_t rank : ranks) {
      test::TraceSketch& sketch = players_[rank].sketch;
      trace::note_group(sketch.catalog.sources[sketch.source],
                        {members.text(), what.description, members});
      exchange(rank, what.name, last_ns, what, labels);
    }
  }
  void meet(const Ranks& ranks) { meet(ranks, Exchange{}); }

  void send(std::int64_t from, std::int64_t to, std::int64_t bytes = 1 << 20) {
    const std::int64_t last_ns = std::max(players_[from].now_ns, players_[to].now_ns);
    exchange(from, fmt::format("send {}->{}", from, to), last_ns, {.bytes = bytes}, "");
    exchange(to, fmt::format("recv {}<-{}", to, from), last_ns, {.bytes = bytes}, "");
  }

  // That rank's trace has nothing of the step, as if its window began later.
  void pass_step(std::int64_t rank, double for_ms) {
    idle(rank, for_ms);
    players_[rank].step_start_ns = players_[rank].now_ns;
  }
  void end_step() {
    for (Player& own : players_) {
      if (own.step_start_ns == own.now_ns) continue;
      own.sketch.step(step_, own.step_start_ns + own.ahead_ns, own.now_ns + own.ahead_ns);
      own.step_start_ns = own.now_ns;
    }
    ++step_;
  }

  void run() { report = analyze(std::move(builder_).finish()); }

  const RankCommunication& of(std::int64_t rank) const {
    return std::ranges::find(report.ranks, rank, &RankReport::rank)->communication;
  }
  Status status(std::string_view rule) const {
    return std::ranges::find(report.rules, rule, &RuleStatus::rule)->status;
  }
  Finding finding(std::string_view rule) const {
    const auto found = std::ranges::find(report.findings, rule, &Finding::rule);
    return found == report.findings.end() ? Finding{} : *found;
  }
  std::string shape() const {
    std::string text;
    for (const Dimension& each : report.job.shape)
      text += fmt::format("{}{} {};", each.is_sharded ? "sharded " : "", trace::name_of(each.axis),
                          each.size);
    return text;
  }

  std::set<std::int64_t> untraced;
  bool names_groups = true;
  Report report;

 private:
  struct Player {
    test::TraceSketch sketch;
    std::int64_t now_ns = 0;
    std::int64_t step_start_ns = 0;
    std::int64_t ahead_ns = 0;
  };

  static void add_span(Player& own, double for_ms, trace::SiteId site,
                       const trace::Arguments& arguments) {
    const std::int64_t ns = std::llround(for_ms * ms);
    own.sketch.sink.add(trace::Span{.start_ns = own.now_ns + own.ahead_ns,
                                    .duration_ns = ns,
                                    .thread = own.sketch.thread,
                                    .site = site,
                                    .arguments = own.sketch.catalog.intern(arguments)});
    own.now_ns += ns;
  }

  void exchange(std::int64_t rank, const std::string& name, std::int64_t last_ns,
                const Exchange& what, const std::string& labels) {
    Player& own = players_[rank];
    add_span(own, static_cast<double>(last_ns - own.now_ns) / ms + what.transfer_ms,
             own.sketch.site(name, trace::Kind::range, trace::Role::collective),
             {.extra = own.sketch.catalog.intern(labels),
              .bytes = what.bytes + rank * what.more_bytes_for_each_rank});
  }

  trace::ModelBuilder builder_;
  trace::ModelBuilder elsewhere_;
  std::deque<Player> players_;
  std::map<trace::RankSet, std::int64_t> sequences_;
  std::int64_t step_ = 0;
};

}  // namespace stepscope::analyzer
