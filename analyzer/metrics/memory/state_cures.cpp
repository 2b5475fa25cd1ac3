// The cures for weights, gradients and what the optimizer holds.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/metrics/memory/cures.h"
#include "dialects/pytorch/optimizers.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;

// With a scale for each block of values.
constexpr double bytes_of_8_bits = 1.016;

std::vector<Tensor*> of_category(MemoryStep& step, Category category) {
  return select(step, [&](const Tensor& each) { return each.category == category; });
}

std::vector<Tensor*> scratch_of_update(MemoryStep& step) {
  return select(step, [&](const Tensor& each) {
    return each.category == Category::temporary && step.pass_of(each) == Pass::update;
  });
}

std::int64_t world_size(const LinkedRank& rank) {
  std::int64_t size = 1;
  for (const trace::SourceId source : rank.events.sources)
    size = std::max(size, rank.catalog.sources[source].world_size);
  return size;
}

bool lacks_fused_form(const LinkedRank& rank, const MemoryStep& step) {
  return std::ranges::any_of(rank.events.spans, [&](const trace::Span& span) {
    if (rank.site(span).role != trace::Role::optimizer_step) return false;
    const pytorch::Algorithm* algorithm = pytorch::algorithm_of(rank.name(span));
    return algorithm != nullptr && !algorithm->fuses(!step.is_on_host);
  });
}

}  // namespace

std::optional<MemoryOption> clear_gradients_early(const Patient& patient, MemoryStep& step) {
  const std::vector<Stretch> passes = step.stretches_of(Pass::forward);
  const auto pass_ending = [&](const Tensor& each) {
    return std::ranges::upper_bound(passes, each.freed, {}, &Stretch::end);
  };
  const auto stale = select(step, [&](const Tensor& each) {
    return each.category == Category::gradient && step.passes[each.freed] == Pass::forward &&
           each.made < pass_ending(each)->first;
  });
  if (stale.empty()) return std::nullopt;
  MemoryOption option{
      .name = "early-zero-grad",
      .cost = "none",
      .cost_ns_per_step = 0,
      .fix = fmt::format(
          "Call {} straight after the update, and not between the forward and the backward pass.",
          speaks_pytorch(patient.rank) ? "optimizer.zero_grad()" : "zero_grad()"),
      .reason =
          fmt::format("The gradients of the step before hold {} all through the forward pass.",
                      held_by(step, stale))};
  const auto next = std::ranges::upper_bound(step.tensors, stale.back()->freed, {}, &Tensor::made);
  if (next != step.tensors.end()) option.location = patient.rank.place_name(next->maker.place);
  for (Tensor* gradient : stale) gradient->freed = pass_ending(*gradient)->first;
  return option;
}

std::optional<MemoryOption> fuse_optimizer(const Patient& patient, MemoryStep& step) {
  const std::vector<Tensor*> scratch = scratch_of_update(step);
  if (scratch.empty() || !speaks_pytorch(patient.rank)) return std::nullopt;
  MemoryOption option{
      .name = "fused-optimizer",
      .cost = "none; it is usually faster",
      .cost_ns_per_step = 0,
      .location = main_location(patient.rank, scratch),
      .fix = "Use an optimizer of torch.optim with fused=True, which updates in place.",
      .reason = fmt::format("The update makes {} of temporaries at once.", held_by(step, scratch))};
  if (!lacks_fused_form(patient.rank, step)) {
    for (Tensor* tensor : scratch) tensor->bytes = 0;
    return option;
  }
  const bool goes_by_lists = std::ranges::any_of(
      scratch, [](const Tensor* each) { return each->traits.has(Trait::foreach); });
  if (!goes_by_lists) return std::nullopt;
  option.cost = "a slower update, with kernels for each tensor";
  option.cost_ns_per_step.reset();
  option.fix = "Give the optimizer foreach=False, so that it updates one tensor at a time.";
  for (Tensor* tensor : scratch) tensor->freed = std::min(tensor->freed, tensor->made + 2);
  return option;
}

std::optional<MemoryOption> keep_gradients_in_buckets(const Patient& /*patient*/,
                                                      MemoryStep& step) {
  if (!step.traits.has(Trait::replicated_model)) return std::nullopt;
  const auto copies = select(step, [&](const Tensor& each) {
    return each.category == Category::gradient &&
           (step.pass_of(each) == Pass::backward || (each.made == 0 && each.freed < step.end()));
  });
  MemoryOption option{
      .name = "bucket-views",
      .cost = "none",
      .cost_ns_per_step = 0,
      .fix = "Give DistributedDataParallel gradient_as_bucket_view=True.",
      .reason = fmt::format("{} of gradients are held twice: by the weights and in DDP's buckets.",
                            held_by(step, copies))};
  for (Tensor* copy : copies) copy->freed = copy->made == 0 ? 0 : copy->made + 1;
  return option;
}

std::optional<MemoryOption> shard_optimizer(const Patient& patient, MemoryStep& step) {
  const std::int64_t ranks = world_size(patient.rank);
  if (ranks < 2 || !step.traits.has(Trait::replicated_model) ||
      step.traits.has(Trait::small_state, Trait::sharded_model))
    return std::nullopt;
  const std::vector<Tensor*> state = of_category(step, Category::optimizer_state);
  MemoryOption option{
      .name = "sharded-optimizer",
      .cost = "a broadcast of the weights after each update",
      .location = main_location(patient.rank, state),
      .fix = "Wrap the optimizer in torch.distributed.optim.ZeroRedundancyOptimizer.",
      .reason = fmt::format("Each of {} ranks holds the same {} of optimizer state.", ranks,
                            held_by(step, state))};
  for (Tensor* tensor : state) tensor->bytes /= static_cast<double>(ranks);
  for (Tensor* tensor : scratch_of_update(step)) tensor->bytes /= static_cast<double>(ranks);
  return option;
}

std::optional<MemoryOption> quantize_optimizer(const Patient& patient, MemoryStep& step) {
  if (step.traits.has(Trait::small_state) || !speaks_pytorch(patient.rank)) return std::nullopt;
  const std::vector<Tensor*> state = of_category(step, Category::optimizer_state);
  // Gradients may be there twice, and weights may be frozen. One number a weight is too little to
  // pay.
  const double weights = step.peak_of(Category::parameter);
  const double gradients = step.peak_of(Category::gradient);
  const double moments = step.peak_of(Category::optimizer_state) /
                         std::max(weights > 0 ? std::min(weights, gradients) : gradients, 1.0);
  if (moments < (step.traits.has(Trait::adam) ? 0.9 : 1.8)) return std::nullopt;
  // A product that reads 16 bits without a cast has weights of that type, and so moments too.
  const bool has_casts = std::ranges::any_of(step.tensors, [](const Tensor& each) {
    return each.traits.has(Trait::cast) && each.traits.has(Trait::product);
  });
  const bool is_narrow =
      (step.precision == trace::Precision::bf16 || step.precision == trace::Precision::fp16) &&
      !has_casts && moments < 3;
  MemoryOption option{
      .name = "8-bit-optimizer",
      .cost = "some precision of the moments",
      .location = main_location(patient.rank, state),
      .fix =
          "Keep the optimizer's moments in 8 bits, as AdamW8bit of bitsandbytes or torchao does.",
      .reason = fmt::format("The optimizer's state holds {}.", held_by(step, state))};
  for (Tensor* tensor : state) tensor->bytes *= bytes_of_8_bits / (is_narrow ? 2 : 4);
  for (Tensor* tensor : scratch_of_update(step)) tensor->bytes = 0;
  return option;
}

std::optional<MemoryOption> quantize_weights(const Patient& patient, MemoryStep& step) {
  const bool is_trained = step.has(Pass::update) || step.peak_of(Category::gradient) > 0;
  if (is_trained || step.precision == trace::Precision::fp32 ||
      2 * step.peak_of(Category::parameter) < step.peak())
    return std::nullopt;
  const std::vector<Tensor*> weights = of_category(step, Category::parameter);
  MemoryOption option{
      .name = "8-bit-weights",
      .cost = "some precision; often slower",
      .location = main_location(patient.rank, weights),
      .fix = "Load the weights in 8 bits. The saving is for weights that have 16 now.",
      .reason = fmt::format("Weights hold {}, and the trace shows no training of them.",
                            held_by(step, weights))};
  for (Tensor* tensor : weights) tensor->bytes *= bytes_of_8_bits / 2;
  return option;
}

}  // namespace stepscope::analyzer
