// Collectives that a job makes without need.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzer/evidence/wording.h"
#include "analyzer/rules/ranks/transfer_cures.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using pytorch::Duty;
using trace::Wrapper;
using When = Transfer::When;
using Cures = std::vector<TransferCure>;

std::string count_in_a_step(const LinkedRank& rank, std::span<const Transfer* const> transfers) {
  const std::int64_t count = std::ranges::count_if(transfers, &Transfer::is_steady);
  const std::int64_t steps = std::ssize(rank.periods);
  if (2 * count < steps)
    return fmt::format("{} in {}", format_count(count, "time"), format_count(steps, "step"));
  const std::int64_t rounded = rank.steps.empty() ? count : count + steps / 2;
  return per_step(rank, rounded, [](std::int64_t each) { return format_count(each, "time"); });
}

std::int64_t ranks_in(const Transfers& transfers, const Transfer& transfer) {
  const std::int64_t size = transfer.kind->group_size;
  return size > 0 ? size : std::max<std::int64_t>(1, transfers.calls.world_size.value_or(1));
}

// The outermost of the wrappers' ranges that pass the test.
void scale_ranges(const Transfers& transfers, TransferEdit& edit, double keeps, auto&& test) {
  const LinkedRank& rank = transfers.rank;
  std::int64_t done_ns = start_of_time_ns;
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    if (span.start_ns < done_ns || !test(transfers.sign_of(index), span)) continue;
    edit.scale(index, keeps);
    done_ns = span.end_ns();
  }
}

std::string_view keep_weights(Wrapper wrapper, bool accumulates) {
  if (wrapper == Wrapper::deepspeed) return "Use ZeRO's stage 2, which leaves the weights whole.";
  if (wrapper == Wrapper::fsdp1) return "Pass sharding_strategy=SHARD_GRAD_OP to FSDP.";
  return accumulates ? "Pass reshard_after_forward=False to fully_shard, and call "
                       "model.set_reshard_after_backward(False) before all micro-batches but the "
                       "last, and with True before that one."
                     : "Pass reshard_after_forward=False to fully_shard.";
}

// The weights do not change between two updates, so gathering them once would do.
void gather_once(const Transfers& transfers, const RankReport& figures, Cures& cures) {
  const auto first = std::ranges::find(transfers.all, Load::weights, &Transfer::load);
  if (first == transfers.all.end() || transfers.passes.empty()) return;
  const Wrapper wrapper = *first->wrapper;
  Coverage again;
  for (std::size_t at = 0; at < transfers.passes.size(); ++at) {
    const BackwardPass& pass = transfers.passes[at];
    // FSDP1 shards after each backward pass that reduces.
    const bool follows_pass =
        at > 0 && wrapper != Wrapper::fsdp1 && !transfers.updates.empty() && !pass.follows_update;
    again.add({follows_pass ? pass.forward_ns : pass.time.start_ns, pass.time.end_ns});
  }
  TransferCure cure{.edit = TransferEdit{transfers.rank}, .cause = "gathers-again"};
  std::map<std::size_t, std::int64_t> bytes_by_pass;
  bool accumulates = false;
  for (const Transfer& each : transfers.all) {
    if (each.load != Load::weights) continue;
    if (each.when == When::forward)
      bytes_by_pass[each.pass] += each.bytes() * ranks_in(transfers, each);
    if (!again.contains(each.issued_ns)) continue;
    accumulates |= each.when == When::forward;
    cure.edit.drop(each);
    cure.subjects.push_back(&each);
  }
  const std::int64_t bytes =
      bytes_by_pass.empty() ? 0 : std::ranges::max(bytes_by_pass | std::views::values);
  if (cure.subjects.empty() || !has_room_for(figures, bytes)) return;
  scale_ranges(transfers, cure.edit, 0, [&](const auto& sign, const trace::Span& span) {
    return sign.duty == Duty::gathers && again.contains(span.start_ns);
  });
  cure.observation = fmt::format("Weights that have not changed are gathered again {}.",
                                 count_in_a_step(transfers.rank, cure.subjects));
  cure.fix = fmt::format("{} That costs memory: {}", keep_weights(wrapper, accumulates),
                         what_each_rank_keeps("the whole weights", bytes));
  cure.assumption = "Assumes that the weights are gathered once for an update.";
  cures.push_back(std::move(cure));
}

struct Merger {
  std::string_view cause;
  std::string_view fix;
  double wrapper_keeps = 1;  // The share of the wrapper's own work that is for each parameter.
};

Merger merger_for(std::optional<Wrapper> wrapper) {
  if (wrapper == Wrapper::fsdp2) {
    return {"small-units",
            "Call fully_shard on fewer and larger modules: on whole blocks, or in a small model "
            "only on the root.",
            0.3};
  }
  if (wrapper == Wrapper::fsdp1) {
    return {"small-units",
            "Wrap fewer and larger modules: give auto_wrap_policy whole blocks, or a larger "
            "min_num_params.",
            0.3};
  }
  if (wrapper == Wrapper::ddp)
    return {"small-reductions", "Raise DDP's bucket_cap_mb to its default of 25 or more."};
  if (wrapper == Wrapper::deepspeed)
    return {"small-reductions", "Raise reduce_bucket_size and stage3_prefetch_bucket_size."};
  return {"small-reductions",
          "Join the gradients into one tensor and reduce that, or leave them to "
          "DistributedDataParallel."};
}

// Those that one collective could stand for. As many stay as would take that one's time.
void merge_run(const LinkedRank& rank, std::span<const Transfer* const> run, TransferCure& cure) {
  constexpr double host_bytes_per_ns = 1.5;
  constexpr double gpu_bytes_per_ns = 20;
  const auto time_of = [&](const Transfer* each) {
    return static_cast<double>(rank.collectives[each->collective].time.duration_ns());
  };
  const bool is_on_gpu = rank.collectives[run.front()->collective].kernel != no_gpu_event;
  double merged_ns = 0;
  double all_ns = 0;
  for (const Transfer* each : run) {
    merged_ns +=
        static_cast<double>(each->bytes()) / (is_on_gpu ? gpu_bytes_per_ns : host_bytes_per_ns);
    all_ns += time_of(each);
  }
  constexpr std::size_t fewest = 8;
  if (run.size() < fewest || 3 * merged_ns > all_ns) return;
  cure.subjects.insert(cure.subjects.end(), run.begin(), run.end());
  for (const Transfer* each : run.first(run.size() - 1) | std::views::reverse) {
    merged_ns -= time_of(each);
    if (merged_ns < 0) cure.edit.drop(*each);
  }
}

// A collective has a latency, whatever its size.
void merge_small(const Transfers& transfers, Cures& cures) {
  constexpr std::int64_t largest_bytes = 1 << 20;
  std::map<std::tuple<std::size_t, Load, When, std::string_view>, std::vector<const Transfer*>>
      runs;
  for (const Transfer& each : transfers.all) {
    if ((each.load == Load::gradients || each.load == Load::weights) && !each.is_redundant &&
        each.kind->bytes && each.bytes() <= largest_bytes)
      runs[{each.pass, each.load, each.when, each.kind->group.name}].push_back(&each);
  }
  TransferCure cure{.edit = TransferEdit{transfers.rank}};
  for (const auto& [key, run] : runs) merge_run(transfers.rank, run, cure);
  if (cure.subjects.empty()) return;

  const std::optional<Wrapper> wrapper = cure.subjects.front()->wrapper;
  const Merger merger = merger_for(wrapper);
  if (merger.wrapper_keeps < 1) {
    scale_ranges(transfers, cure.edit, merger.wrapper_keeps,
                 [&](const auto& sign, const trace::Span&) { return sign.wrapper == wrapper; });
  }
  std::int64_t bytes = 0;
  for (const Transfer* each : cure.subjects) bytes += each->bytes();
  cure.cause = merger.cause;
  cure.observation = fmt::format("The job sends {} on average, {}, so latency takes the time.",
                                 format_bytes(bytes / std::ssize(cure.subjects)),
                                 count_in_a_step(transfers.rank, cure.subjects));
  cure.fix = merger.fix;
  cure.assumption = "Assumes that the small collectives of a pass become one of the same bytes.";
  cure.doubt = {.least = 0.75, .most = 1.15};
  cures.push_back(std::move(cure));
}

// A layer that is divided by columns can give its shard straight to one that is divided by rows.
class NeedlessGathers {
 public:
  explicit NeedlessGathers(const Transfers& transfers)
      : transfers_{transfers},
        rank_{transfers.rank},
        cure_{.edit = TransferEdit{rank_}, .cause = "gathers-between-layers"} {}

  void add_to(Cures& cures) && {
    std::map<std::size_t, std::vector<const Transfer*>> by_pass;
    for (const Transfer& each : transfers_.all) {
      if (each.load == Load::activations && each.when == When::forward && each.issuer != no_span)
        by_pass[each.pass].push_back(&each);
    }
    for (const auto& [pass, forward] : by_pass) search(transfers_.passes[pass], forward);
    if (cure_.subjects.empty()) return;
    for (const Transfer& each : transfers_.all) {
      if (each.load != Load::activations || each.when != When::backward || each.issuer == no_span)
        continue;
      const SpanIndex forward = rank_.attribution.forward[each.issuer];
      if (forward != no_span && between_.contains(rank_.events.spans[forward].start_ns)) drop(each);
    }
    shard_work_between();
    cure_.observation =
        fmt::format("Activations are made whole between two layers that are both divided, {}.",
                    count_in_a_step(rank_, cure_.subjects));
    cure_.fix =
        transfers_.has(pytorch::Library::megatron)
            ? "Pair a ColumnParallelLinear that has gather_output=False with a RowParallelLinear "
              "that has input_is_parallel=True."
            : "Divide the first layer of each pair with ColwiseParallel() and the second with "
              "RowwiseParallel(), both with their default layouts, so that what lies between "
              "them stays sharded.";
    cure_.assumption = "Assumes that nothing between the two layers needs the whole tensor.";
    cures.push_back(std::move(cure_));
  }

 private:
  // The outermost ones.
  std::vector<Interval> products_in(const Interval& time) const {
    std::vector<Interval> products;
    for (const SpanIndex index : rank_.spans_in(time)) {
      const trace::Span& span = rank_.events.spans[index];
      if (rank_.site(span).role == trace::Role::matmul &&
          (products.empty() || span.start_ns >= products.back().end_ns))
        products.push_back(interval_of(span));
    }
    return products;
  }

  // A sound plan has two products or more before each reduction, and none right before a gather.
  void search(const BackwardPass& pass, std::span<const Transfer* const> forward) {
    for (std::size_t at = 0; at + 1 < forward.size(); ++at) {
      const Transfer& each = *forward[at];
      const auto before =
          products_in({at > 0 ? forward[at - 1]->issued_ns : pass.forward_ns, each.issued_ns});
      const auto after = products_in({each.issued_ns, forward[at + 1]->issued_ns});
      const bool follows_one_layer =
          each.traffic == Traffic::all_gather ? !before.empty() : before.size() == 1;
      if (!follows_one_layer || after.size() != 1) continue;
      drop(each);
      between_.add({before.back().end_ns, after.front().start_ns});
      ++at;
    }
  }

  void drop(const Transfer& transfer) {
    cure_.edit.drop(transfer);
    cure_.subjects.push_back(&transfer);
  }

  // What lies between the layers then works on one shard, and nothing is joined or cut up again.
  void shard_work_between() {
    const double shard = 1.0 / static_cast<double>(ranks_in(transfers_, *cure_.subjects.front()));
    std::int64_t done_ns = start_of_time_ns;
    for (SpanIndex index = 0; index < rank_.events.spans.size(); ++index) {
      const trace::Span& span = rank_.events.spans[index];
      const trace::Kind kind = rank_.site(span).kind;
      if (span.start_ns < done_ns || !rank_.is_in_loop(span) ||
          (kind != trace::Kind::op && kind != trace::Kind::backward))
        continue;
      const SpanIndex linked = rank_.attribution.forward[index];
      const SpanIndex forward = linked == no_span ? index : linked;
      const Interval time = interval_of(rank_.events.spans[forward]);
      if (!between_.contains(time.start_ns) || between_.overlap_ns(time) < time.duration_ns())
        continue;
      const bool redistributes = transfers_.sign_of(forward).wrapper == Wrapper::tensor_parallel;
      cure_.edit.scale(index, redistributes ? 0 : shard);
      done_ns = span.end_ns();
    }
  }

  const Transfers& transfers_;
  const LinkedRank& rank_;
  TransferCure cure_;
  Coverage between_;  // The two layers of each pair.
};

struct Habit {
  Load load;
  std::string_view cause;
  std::string_view what;
  std::string_view fix;
};

constexpr auto habits = std::to_array<Habit>({
    {Load::barrier, "barrier", "The ranks meet at a barrier",
     "Remove the barrier: the collectives of each step keep the ranks together already."},
    {Load::figures, "logging", "The ranks exchange a few numbers",
     "Add up what is only logged on each rank, and reduce it every 50 steps or so, in "
     "one tensor."},
    {Load::statistics, "shared-statistics", "Batch norms share their statistics",
     "Use plain BatchNorm in place of SyncBatchNorm, unless a rank has under 16 samples or so."},
    {Load::buffers, "buffers", "DDP broadcasts the model's buffers",
     "Pass broadcast_buffers=False to DistributedDataParallel."},
});

// What comes in one step of several is set-up, as when DDP agrees on its buckets.
bool recurs(const Transfers& transfers, Load load) {
  const auto& periods = transfers.rank.periods;
  std::optional<std::int64_t> first_end_ns;
  for (const Transfer& each : transfers.all) {
    if (each.load != load || !each.is_steady) continue;
    if (periods.size() < 2 || each.issued_ns >= first_end_ns.value_or(end_of_time_ns)) return true;
    const auto period = std::ranges::upper_bound(periods, each.issued_ns, {}, &Interval::end_ns);
    if (period != periods.end()) first_end_ns = period->end_ns;
  }
  return false;
}

// A wait that one habit no longer takes would only move to the next, so they are cured together.
void drop_habits(const Transfers& transfers, Cures& cures) {
  TransferCure cure{.edit = TransferEdit{transfers.rank},
                    .assumption = "Assumes that training does not depend on these collectives."};
  std::int64_t most_ns = -1;
  for (const Habit& habit : habits) {
    if (!recurs(transfers, habit.load)) continue;
    const std::size_t first = cure.subjects.size();
    const std::int64_t before_ns = cure.edit.gain_ns();
    for (const Transfer& each : transfers.all) {
      if (each.load != habit.load || !each.is_steady) continue;
      cure.edit.drop(each);
      cure.subjects.push_back(&each);
    }
    const std::string_view space = first > 0 ? " " : "";
    cure.observation +=
        fmt::format("{}{} {}.", space, habit.what,
                    count_in_a_step(transfers.rank, std::span{cure.subjects}.subspan(first)));
    cure.fix.append(space).append(habit.fix);
    if (cure.edit.gain_ns() - before_ns > most_ns) cure.cause = habit.cause;
    most_ns = std::max(most_ns, cure.edit.gain_ns() - before_ns);
  }
  if (!cure.subjects.empty()) cures.push_back(std::move(cure));
}

}  // namespace

std::vector<TransferCure> find_needless_transfers(const Transfers& transfers,
                                                  const RankReport& figures) {
  Cures cures;
  gather_once(transfers, figures, cures);
  merge_small(transfers, cures);
  NeedlessGathers{transfers}.add_to(cures);
  drop_habits(transfers, cures);
  return cures;
}

bool has_room_for(const RankReport& figures, std::int64_t bytes) {
  return std::ranges::none_of(figures.memory, [&](const MemoryUse& use) {
    return use.usable_bytes && use.peak.total_bytes + bytes > *use.usable_bytes;
  });
}

std::string what_each_rank_keeps(std::string_view what, std::int64_t bytes) {
  return fmt::format("each rank keeps {}{}{} until the update.", what, bytes > 0 ? ", " : "",
                     bytes > 0 ? format_bytes(bytes) + ',' : "");
}

}  // namespace stepscope::analyzer
