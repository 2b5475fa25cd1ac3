// Gradients that are reduced after each micro-batch, though only their sum is used.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/traffic/transfer_edit.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/ranks/transfer_cures.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using pytorch::Duty;
using pytorch::Library;
using trace::Wrapper;

// Of step time.
constexpr Threshold least_share{"redundant-all-reduce-share", 0.03};
// FSDP then adds whole gradients up, in place of packing them and adding up their shards.
constexpr double packing_kept = 0.3;

struct Repeats {
  std::set<std::size_t> passes;
  std::map<std::size_t, std::int64_t> bytes_by_pass;
  std::map<std::size_t, std::int64_t> passes_by_update;
  std::map<std::string, std::int64_t> ns_by_location;
  std::int64_t exposed_ns = 0;
  const Transfer* sample = nullptr;  // In a step after warm-up.
};

Repeats find_repeats(const Transfers& transfers, TransferEdit& edit) {
  Repeats repeats;
  for (const Transfer& each : transfers.all) {
    if (!each.is_redundant) continue;
    edit.drop(each);
    if (repeats.passes.insert(each.pass).second)
      ++repeats.passes_by_update[transfers.update_at(transfers.passes[each.pass].time.start_ns)];
    if (!each.is_steady) continue;
    if (each.traffic == Traffic::reduce_scatter || repeats.sample == nullptr)
      repeats.sample = &each;
    if (each.traffic == Traffic::reduce_scatter) repeats.bytes_by_pass[each.pass] += each.bytes();
    repeats.ns_by_location[transfers.location(each)] += each.exposed_ns + 1;
    repeats.exposed_ns += each.exposed_ns;
  }
  return repeats;
}

// The copies into buckets and out of them, or the loop's own division of each gradient.
void drop_packing(const Transfers& transfers, const Repeats& repeats, TransferEdit& edit) {
  const LinkedRank& rank = transfers.rank;
  const std::optional<Wrapper> wrapper = repeats.sample->wrapper;
  for (const std::size_t at : repeats.passes) {
    const BackwardPass& pass = transfers.passes[at];
    std::int64_t done_ns = 0;
    for (const SpanIndex index : rank.spans_in({pass.time.start_ns, pass.until_ns})) {
      const trace::Span& span = rank.events.spans[index];
      if (span.start_ns < done_ns || !rank.is_in_loop(span)) continue;
      const bool is_own = !wrapper && span.start_ns >= pass.time.end_ns &&
                          rank.site(span).role == trace::Role::elementwise;
      if (!is_own && transfers.sign_of(index).duty != Duty::reduces) continue;
      edit.scale(index, is_own || wrapper == Wrapper::ddp ? 0 : packing_kept);
      done_ns = span.end_ns();
    }
  }
}

std::string_view advise(const Transfers& transfers, std::optional<Wrapper> wrapper) {
  const trace::Framework framework = transfers.rank.events.facts.framework;
  if (framework == trace::Framework::engine)
    return "Keep the result of no_sync() alive during all micro-batches but the last.";
  if (wrapper == Wrapper::deepspeed)
    return "ZeRO's stages 2 and 3 reduce after every micro-batch. Use stage 1, which reduces once.";
  if (transfers.has(Library::megatron) && transfers.passes.size() > 1 && !wrapper)
    return "Set the config's no_sync_func to the model's no_sync, so that the schedule reduces "
           "only "
           "after the last micro-batch.";
  if (!wrapper) return "Reduce the gradients once, after the last micro-batch's backward().";
  if (transfers.has(Library::transformers))
    return "Let the Trainer skip them with no_sync(): set gradient_accumulation_steps, and leave "
           "sync_each_batch off in its accelerator_config.";
  if (transfers.has(Library::accelerate))
    return "Run each micro-batch inside accelerator.accumulate(model), which calls no_sync() for "
           "all but the last, and leave sync_each_batch off.";
  if (transfers.has(Library::lightning) && wrapper == Wrapper::ddp)
    return "Pass accumulate_grad_batches to the Trainer. With manual optimization, run all "
           "micro-batches but the last inside self.trainer.model.no_sync().";
  if (transfers.has(Library::fabric) && !transfers.has(Library::lightning))
    return "Run all micro-batches but the last inside fabric.no_backward_sync(model), Fabric's "
           "no_sync().";
  if (wrapper == Wrapper::fsdp2 || (wrapper == Wrapper::ddp && transfers.has_bare_reducer()))
    return "Call model.set_requires_gradient_sync(False), this wrapper's no_sync(), before all "
           "micro-batches but the last, and set_requires_gradient_sync(True) before that one.";
  return "Run all micro-batches but the last inside model.no_sync(), with their forward pass too.";
}

// Most jobs do not, and this is cheaper to tell than what their collectives carry.
bool accumulates(const LinkedRank& rank) {
  const std::vector<BackwardPass> passes = find_backward_passes(rank);
  return std::ranges::adjacent_find(passes, [](const auto&, const BackwardPass& next) {
           return !next.follows_update;
         }) != passes.end();
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  if (rank.collectives.size() < 2 || !accumulates(rank)) return Clean{};
  const Transfers transfers{rank};
  if (transfers.updates.empty() && transfers.passes.size() > rank.periods.size() &&
      std::ranges::count(transfers.all, Load::gradients, &Transfer::load) > 0) {
    return NotChecked{"the trace shows no optimizer's step; record at least one whole update"};
  }
  TransferEdit edit{rank};
  const Repeats repeats = find_repeats(transfers, edit);
  if (repeats.sample == nullptr) return Clean{};
  drop_packing(transfers, repeats, edit);
  const double share = share_of(edit.gain_ns(), rank.paced.total_ns());
  if (share < subject.thresholds[least_share]) return Clean{};

  const std::int64_t times = std::ranges::max(repeats.passes_by_update | std::views::values) + 1;
  Finding finding{
      .title = "Gradients are reduced more than once for an update",
      .summary = fmt::format(
          "They are reduced after each of {} backward passes, and only the last result is used. "
          "Nothing overlaps the other reductions for {}.",
          times, per_step(rank, repeats.exposed_ns, format_duration)),
      .location = costliest_of(repeats.ns_by_location),
      .fix = std::string{advise(transfers, repeats.sample->wrapper)},
      .assumption = "Assumes that only the last backward pass of an update reduces.",
      .evidence = {{"reductions_per_update", times}, {"share_of_step", share}},
      .places = weigh_places(repeats.ns_by_location, share, subject.thresholds[least_share]),
      .observed_ns = repeats.exposed_ns};
  if (!repeats.bytes_by_pass.empty()) {
    const std::int64_t bytes = std::ranges::max(repeats.bytes_by_pass | std::views::values);
    // Then reducing after each micro-batch is what lets the job run.
    if (!has_room_for(subject.figures, bytes)) return Clean{};
    finding.fix += " That costs memory: " + what_each_rank_keeps("the whole gradients", bytes);
  }
  return Diagnosis{std::move(finding), std::move(edit).finish()};
}

}  // namespace

Rule redundant_all_reduce_rule() {
  return {.name = "redundant-all-reduce",
          .needs = {Need::detail, Need::collectives, Need::gpu_idle_time},
          .thresholds = {least_share},
          .applies = may_communicate,
          .check = check};
}

}  // namespace stepscope::analyzer
