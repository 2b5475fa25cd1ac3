// What to do about the collectives that a job needs. None of these makes them free: the last bucket
// has nothing left to overlap, and a forward pass needs what it gathers. Sending 16 bits for 32
// halves a transfer, and that is taken as the measure of the other cures too.
#include <algorithm>
#include <map>

#include "analyzer/evidence/places.h"
#include "analyzer/rules/ranks/transfer_cures.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using pytorch::Library;
using trace::Wrapper;

constexpr double share_kept = 0.5;
constexpr Doubt guess{.least = 0.3, .most = 1.6};

struct Advice {
  std::string_view fix;
  bool halves_bytes = false;
};

// The collectives that one piece of advice is about.
struct Kind {
  Load load = Load::other;
  std::optional<Wrapper> wrapper;

  auto operator<=>(const Kind&) const = default;
};

Kind kind_of(const Transfer& transfer) {
  const bool is_sharded = transfer.wrapper == Wrapper::fsdp1 ||
                          transfer.wrapper == Wrapper::fsdp2 ||
                          transfer.wrapper == Wrapper::deepspeed;
  return {is_sharded ? Load::weights : transfer.load, transfer.wrapper};
}

class Adviser {
 public:
  Adviser(const Transfers& transfers, const Transfer& worst, bool is_alone)
      : transfers_{transfers},
        worst_{worst},
        is_on_gpu_{collective().kernel != no_gpu_event},
        is_alone_{is_alone} {}

  Advice advise() const {
    const trace::Framework framework = transfers_.rank.events.facts.framework;
    if (framework == trace::Framework::engine && worst_.traffic == Traffic::all_reduce)
      return {"Lower DataParallel's bucket_bytes, so that sending starts sooner."};
    if (worst_.load == Load::tokens) return for_experts();
    if (framework != trace::Framework::pytorch)
      return {"Start the collective earlier, so that compute overlaps it."};
    switch (kind_of(worst_).load) {
      case Load::gradients: return for_gradients();
      case Load::weights: return for_shards();
      case Load::activations: return for_layers();
      case Load::stage: return for_stages();
      default: return for_unknown();
    }
  }

 private:
  const Collective& collective() const { return transfers_.rank.collectives[worst_.collective]; }

  // Where the trace does not tell, the numbers are taken to be as wide as they are by default.
  bool is_wide() const {
    const LinkedRank& rank = transfers_.rank;
    std::optional<bool> is_wide;
    if (is_on_gpu_)
      is_wide =
          pytorch::sends_wide_numbers(rank.catalog, rank.events.gpu[collective().kernel].arguments);
    if (!is_wide && collective().span != no_span)
      is_wide =
          pytorch::sends_wide_numbers(rank.catalog, rank.events.spans[collective().span].arguments);
    return is_wide.value_or(true);
  }

  Advice for_gradients() const {
    if (!worst_.wrapper && transfers_.has(Library::megatron))
      return {
          "Pass --overlap-grad-reduce, and with the distributed optimizer --overlap-param-gather."};
    if (!worst_.wrapper && worst_.when == Transfer::When::after_backward &&
        worst_.issuer != no_span)
      return {
          "Leave the gradients to DistributedDataParallel, which reduces them during the "
          "backward pass."};
    if (!worst_.wrapper && worst_.issuer != no_span) return for_unknown();
    if (is_wide() && is_on_gpu_)
      return {
          "Send the gradients in 16 bits. In DDP, that is register_comm_hook(None, "
          "bf16_compress_hook).",
          true};
    if (is_alone_)
      return {
          "Lower DDP's bucket_cap_mb. With one bucket, nothing is sent until the backward pass "
          "has ended."};
    // Gloo has no hook for bf16, and converting costs a CPU about what it saves.
    return {
        "Reduce half as often: give each rank twice the batch, or run every other batch inside "
        "no_sync() and update after both."};
  }

  Advice for_shards() const {
    if (worst_.wrapper == Wrapper::deepspeed)
      return {R"(Set "overlap_comm": true in zero_optimization, and raise its bucket sizes.)"};
    if (!is_on_gpu_)
      return {
          "FSDP overlaps nothing on a CPU, and sends as much whatever the batch. Give each "
          "rank twice the batch, so that it sends half as much for each sample."};
    const bool is_first = worst_.wrapper == Wrapper::fsdp1;
    if (is_wide()) {
      return {is_first ? "Send 16 bits: pass mixed_precision=MixedPrecision(param_dtype="
                         "torch.bfloat16, reduce_dtype=torch.bfloat16) to FSDP."
                       : "Send 16 bits: pass mp_policy=MixedPrecisionPolicy(param_dtype="
                         "torch.bfloat16, reduce_dtype=torch.bfloat16) to fully_shard.",
              true};
    }
    constexpr std::int64_t gpus_in_a_machine = 8;
    if (worst_.kind->group_size > gpus_in_a_machine) {
      return {is_first ? "Shard only within each machine: sharding_strategy=HYBRID_SHARD."
                       : "Shard only within each machine: give fully_shard a mesh of two "
                         "dimensions, (machines, GPUs in each)."};
    }
    return {is_first ? "Prefetch the next unit's weights: forward_prefetch=True and "
                       "backward_prefetch=BACKWARD_PRE."
                     : "Call fully_shard on each block, and prefetch the next ones' weights with "
                       "set_modules_to_forward_prefetch() and set_modules_to_backward_prefetch()."};
  }

  Advice for_layers() const {
    constexpr std::int64_t gpus_in_a_machine = 8;
    if (!is_on_gpu_ || worst_.kind->group_size > gpus_in_a_machine)
      return {
          "Divide each layer among fewer ranks, all on one machine, and let the other ranks "
          "divide the batch."};
    if (is_wide()) return {"Run the divided layers in bf16, which halves what they send.", true};
    if (transfers_.has(Library::megatron))
      return {
          "Overlap the layers' collectives with their products: --sequence-parallel and "
          "--tp-comm-overlap."};
    return {
        "Overlap the layers' collectives with their products: use SequenceParallel, compile "
        "the model, and set torch._inductor.config._micro_pipeline_tp."};
  }

  static Advice for_experts() {
    return {
        "Overlap the experts' dispatch and combine with other work: that of a second "
        "micro-batch, or of the shared experts. Dispatching in FP8 also halves what is sent."};
  }

  Advice for_stages() const {
    if (transfers_.has(Library::megatron))
      return {"Use the interleaved schedule, which overlaps sends and receives with compute."};
    return {
        "Send less between the stages: cut the model where its activations are small, or send "
        "them in 16 bits."};
  }

  Advice for_unknown() const {
    if (worst_.issuer == no_span && worst_.traffic == Traffic::all_reduce)
      return {
          "Send the gradients in 16 bits. In DDP, that is register_comm_hook(None, "
          "bf16_compress_hook)."};
    return {
        "Start it with async_op=True, and compute something else before wait(), such as "
        "another micro-batch."};
  }

  const Transfers& transfers_;
  const Transfer& worst_;
  bool is_on_gpu_;
  bool is_alone_;  // A pass has only one of them.
};

}  // namespace

std::int64_t blamed_ns(const Transfer& transfer, std::int64_t stage_transfer_ns) {
  if (!transfer.is_steady || transfer.is_redundant) return 0;
  return transfer.load == Load::stage ? std::min(transfer.exposed_ns, stage_transfer_ns)
                                      : transfer.exposed_ns;
}

TransferCure shorten_transfers(const Transfers& transfers) {
  const std::int64_t stage_ns = transfers.stage_transfer_ns();
  std::map<Kind, std::int64_t> ns_by_kind;
  for (const Transfer& each : transfers.all) ns_by_kind[kind_of(each)] += blamed_ns(each, stage_ns);
  const Kind costliest = costliest_of(ns_by_kind);

  TransferCure cure{.edit = TransferEdit{transfers.rank}, .cause = "transfers"};
  for (const Transfer& each : transfers.all) {
    if (kind_of(each) != costliest || each.is_redundant) continue;
    const std::int64_t ns = transfers.rank.collectives[each.collective].time.duration_ns();
    cure.edit.shorten(
        each, each.load == Load::stage ? 1 - share_kept * share_of(stage_ns, ns) : share_kept);
    cure.subjects.push_back(&each);
  }
  const Transfer& worst = *std::ranges::max(
      cure.subjects, {}, [&](const Transfer* each) { return blamed_ns(*each, stage_ns); });
  const bool is_alone = std::ranges::count(cure.subjects, worst.pass, &Transfer::pass) == 1;
  const Advice advice = Adviser{transfers, worst, is_alone}.advise();
  cure.fix = advice.fix;
  cure.assumption =
      "Assumes that half of each transfer is hidden or not sent, and that ranks still wait for "
      "each "
      "other.";
  if (!advice.halves_bytes) cure.doubt = guess;
  cure.is_last_resort = transfers.rank.collectives[worst.collective].kernel == no_gpu_event &&
                        transfers.rank.events.facts.framework == trace::Framework::pytorch &&
                        worst.load != Load::other;
  return cure;
}

}  // namespace stepscope::analyzer
