// The cures for what a forward pass keeps.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "analyzer/metrics/memory/cures.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;
using trace::Precision;

constexpr int loss_chunks = 16;
// A graph has so many tensors, each of which outlives as many later ones.
constexpr std::size_t fewest_kept = 8;

// A snapshot tells no types. A cast of a weight shows as a tensor of half its size, and a loss or
// logits in 16 bits by their own size.
bool computes_in_32_bits(const MemoryStep& step) {
  if (step.precision != Precision::unknown) return step.precision == Precision::fp32;
  std::map<double, double> halves;
  std::map<Family, double> widest;
  for (const Tensor& tensor : step.tensors) {
    if (tensor.bytes == 2 || tensor.traits.has(Trait::fused_attention)) return false;
    if (step.pass_of(tensor) != Pass::forward) continue;
    if (tensor.traits.has(Trait::cast) && tensor.traits.has(Trait::product)) return false;
    halves[2 * tensor.bytes] += 2 * tensor.bytes;
    widest[tensor.family] = std::max(widest[tensor.family], tensor.bytes);
  }
  std::map<double, double> weights;
  const Tick differentiated = step.stretches_of(Pass::backward).back().end - 1;
  for (const Tensor& tensor : step.tensors) {
    if (tensor.family != Family::none && 2 * tensor.bytes == widest[tensor.family]) return false;
    if (tensor.category == Category::gradient && tensor.is_live_at(differentiated))
      weights[tensor.bytes] += tensor.bytes;
  }
  return weights.empty() || !std::ranges::all_of(weights, [&](const auto& size) {
           return halves[size.first] >= size.second;
         });
}

// Autocast leaves in 32 bits the loss, on a GPU the softmax, and a transformer's residual stream.
// What a product reads is replaced by its cast.
void narrow(const MemoryStep& step, const std::vector<Tensor*>& made) {
  const auto norm = std::ranges::find_if(made, [](const Tensor* each) {
    return each->traits.has(Trait::embedding, Trait::layer_norm);
  });
  double stream_bytes = norm == made.end() ? 0 : (*norm)->bytes;
  for (const Tensor* tensor : made) {
    if (tensor->traits.has(Trait::layer_norm)) stream_bytes = std::max(stream_bytes, tensor->bytes);
  }
  const bool has_names = step.precision != Precision::unknown;
  if (!has_names && stream_bytes == 0 &&
      std::ranges::count(made, Family::scores, &Tensor::family) > 0)
    stream_bytes = made.front()->bytes;
  // On a CPU, it is the adding of a mask that takes the scores to 32 bits.
  const bool has_wide_softmax =
      !step.is_on_host || std::ranges::any_of(made, [](const Tensor* each) {
        return each->family == Family::scores && each->traits.has(Trait::addition);
      });
  double previous_bytes = 0;
  for (std::size_t at = 0; at < made.size(); ++at) {
    Tensor& tensor = *made[at];
    const bool is_read = at + 1 < made.size() && made[at + 1]->traits.has(Trait::product);
    const bool is_stream = tensor.bytes == stream_bytes && !is_read &&
                           !tensor.traits.has(Trait::product, Trait::layer_norm, Trait::copy,
                                              Trait::fused_attention, Trait::dropout);
    const bool is_index = tensor.traits.has(Trait::pooling) && tensor.bytes == 2 * previous_bytes;
    previous_bytes = tensor.bytes;
    if (tensor.family == Family::scores && tensor.traits.has(Trait::softmax) && has_wide_softmax) {
      tensor.bytes *= is_read ? 1.5 : 1;
    } else if (tensor.is_per_sample && !is_stream && !is_index && !tensor.traits.has(Trait::loss)) {
      tensor.bytes /= 2;
    }
  }
}

void autocast(MemoryStep& step) {
  std::vector<Tensor> casts;
  for (const Stretch& forward : step.stretches_of(Pass::forward)) {
    narrow(step, step.made_in(forward));
    Tick end = forward.end;
    while (step.passes[end] == Pass::backward) ++end;
    for (Tensor* tensor : step.made_in({forward.end, end})) {
      if (tensor->is_per_sample && tensor->family != Family::logits &&
          !tensor->traits.has(Trait::loss))
        tensor->bytes /= 2;
      // The cast of a weight is saved until its derivative has been made.
      if (!tensor->is_per_sample && tensor->category != Category::temporary)
        casts.push_back({.bytes = tensor->bytes / 2, .made = forward.first, .freed = tensor->made});
    }
  }
  for (Tensor& tensor : step.tensors)
    tensor.bytes /= tensor.made == 0 && tensor.category == Category::activation ? 2 : 1;
  step.add(casts);
}

// Gradients that add up are there all the time, and each new one beside its sum.
void accumulate_gradients(MemoryStep& step) {
  std::vector<Tensor> sums;
  for (Tensor& tensor : step.tensors) {
    if (tensor.category != Category::gradient || tensor.is_per_sample) continue;
    if (tensor.made > 0) {
      sums.push_back({.bytes = tensor.bytes, .freed = step.end(), .category = Category::gradient});
      tensor.freed = tensor.made + 1;
    } else if (tensor.freed < step.end()) {
      tensor.freed = 0;
    }
  }
  step.add(sums);
}

// A graph keeps much of what its pass has made. A cache of keys and values keeps little of it, or
// grows by copies.
bool is_a_graph(const std::vector<Tensor*>& made, std::vector<Tensor*> kept, Tick peak) {
  constexpr double least_kept_share = 0.25;
  std::erase_if(kept, [&](const Tensor* each) { return !each->is_live_at(peak); });
  if (kept.size() < fewest_kept) return false;
  double kept_bytes = 0;
  for (const Tensor* tensor : kept)
    kept_bytes += tensor->traits.has(Trait::copy) ? 0 : tensor->bytes;
  double made_bytes = 0;
  for (const Tensor* tensor : made) {
    if (tensor->made >= kept.front()->made && tensor->made <= peak) made_bytes += tensor->bytes;
  }
  return kept_bytes >= least_kept_share * made_bytes;
}

}  // namespace

std::optional<MemoryOption> keep_no_graph(const Patient& patient, MemoryStep& step) {
  // Without a graph, a result lasts until a few more have been made.
  constexpr std::size_t results_alive = 3;
  const std::vector<double> levels = step.levels();
  const auto peak = static_cast<Tick>(std::ranges::max_element(levels) - levels.begin());
  const std::vector<Stretch> passes = step.stretches_of(Pass::forward);
  const auto pass = std::ranges::upper_bound(passes, peak, {}, &Stretch::end);
  if (pass == passes.end() || pass->first > peak) return std::nullopt;

  std::vector<Tensor*> made = step.made_in(*pass);
  const double largest = made.empty() ? 0 : std::ranges::max(made, {}, &Tensor::bytes)->bytes;
  std::erase_if(made, [&](const Tensor* each) {
    return each->category != Category::activation || each->bytes < largest / 256;
  });
  std::vector<Tensor*> kept;
  std::vector<Tick> ends;
  for (std::size_t at = 0; at + results_alive < made.size(); ++at) {
    const Tick freed = made[at]->freed;
    const bool is_unused = freed < pass->end || step.passes[pass->end] != Pass::backward;
    if (!is_unused || freed <= made[std::min(at + fewest_kept, made.size() - 1)]->made) continue;
    ends.push_back(made[at + results_alive]->made);
    kept.push_back(made[at]);
  }
  if (!is_a_graph(made, kept, peak)) return std::nullopt;

  MemoryOption option{
      .name = "no-grad",
      .cost = "none",
      .cost_ns_per_step = 0,
      .location = main_location(patient.rank, kept),
      .fix = fmt::format("Run the passes that are not trained on {}.",
                         speaks_pytorch(patient.rank)
                             ? "under torch.inference_mode() or torch.no_grad()"
                             : "without gradients"),
      .reason = fmt::format("A forward pass keeps {} for a backward pass that does not come.",
                            held_by(step, kept))};
  for (std::size_t at = 0; at < kept.size(); ++at) kept[at]->freed = ends[at];
  return option;
}

std::optional<MemoryOption> fuse_loss(const Patient& patient, MemoryStep& step) {
  const auto copies =
      select(step, [](const Tensor& each) { return each.family == Family::logits; });
  std::vector<Tensor*> forward = copies;
  std::erase_if(forward, [&](const Tensor* each) { return step.pass_of(*each) != Pass::forward; });
  if (forward.empty()) return std::nullopt;
  std::vector<Tensor*> of_loss = forward;
  std::erase_if(of_loss, [](const Tensor* each) {
    return !each->traits.has(Trait::loss, Trait::softmax, Trait::exponential);
  });
  // Logits that the step does not make stay, and a kernel can put their gradient in their place.
  const bool makes_logits = !forward.front()->traits.has(Trait::loss);
  MemoryOption option{
      .name = "fused-loss",
      .cost = makes_logits ? "at most the last layer's forward time again" : "none",
      .cost_ns_per_step = makes_logits ? work_ns(patient.rank, step,
                                                 {forward.front()->made, forward.back()->made + 1})
                                       : 0,
      .location = main_location(patient.rank, of_loss),
      .fix =
          makes_logits
              ? fmt::format("Compute the last layer and the loss together, in {} chunks of rows{}.",
                            loss_chunks,
                            speaks_pytorch(patient.rank)
                                ? ": with a fused linear cross entropy such as Liger's, or each "
                                  "chunk under torch.utils.checkpoint"
                                : "")
              : "Use a fused cross entropy that writes the gradient over the logits, such as "
                "Liger's.",
      .reason = fmt::format("The loss holds {} in copies of the logits.", held_by(step, copies))};
  for (Tensor* copy : copies) copy->bytes = makes_logits ? copy->bytes / loss_chunks : 0;
  return option;
}

std::optional<MemoryOption> fuse_attention(const Patient& patient, MemoryStep& step) {
  const auto scores =
      select(step, [](const Tensor& each) { return each.family == Family::scores; });
  if (scores.empty()) return std::nullopt;
  MemoryOption option{
      .name = "fused-attention",
      .cost = "none; it is usually faster",
      .cost_ns_per_step = 0,
      .location = main_location(patient.rank, scores),
      .fix = speaks_pytorch(patient.rank)
                 ? "Compute attention with a fused kernel of F.scaled_dot_product_attention, which "
                   "never stores the scores."
                 : "Compute attention with a fused kernel, which never stores the scores.",
      .reason = fmt::format("Attention holds {} in matrices of scores.", held_by(step, scores))};
  for (Tensor* score : scores) score->bytes = 0;
  return option;
}

std::optional<MemoryOption> use_16_bits(const Patient& patient, MemoryStep& step) {
  const bool trains = step.has(Pass::backward);
  // Without types, only a backward pass gives the clues. Without makers, nothing does.
  const bool has_makers = std::ranges::any_of(
      step.tensors, [](const Tensor& each) { return each.maker.op != trace::SiteId{}; });
  if ((step.precision == Precision::unknown && (!trains || !has_makers)) ||
      !computes_in_32_bits(step))
    return std::nullopt;
  const auto activations =
      select(step, [](const Tensor& each) { return each.category == Category::activation; });
  const std::string_view fix =
      trains ? "Run the forward pass under torch.autocast(dtype=torch.bfloat16)."
             : "Convert the model and its inputs with .to(torch.bfloat16).";
  MemoryOption option{
      .name = "16-bit",
      .cost = step.is_on_host ? "some precision; slower on a CPU without bf16 arithmetic"
                              : "some precision; it is usually faster",
      .location = main_location(patient.rank, activations),
      .fix = std::string{speaks_pytorch(patient.rank) ? fix : "Run the forward pass in bf16."},
      .reason = fmt::format("Activations hold {} in 32 bits.", held_by(step, activations))};
  if (!trains) {
    for (Tensor& tensor : step.tensors)
      tensor.bytes /= tensor.is_per_sample || tensor.category == Category::parameter ? 2 : 1;
    return option;
  }
  autocast(step);
  return option;
}

std::optional<MemoryOption> halve_batch(const Patient& patient, MemoryStep& step) {
  const auto of_batch = select(step, [](const Tensor& each) { return each.is_per_sample; });
  // Without a model, nothing says that there is a batch.
  if (step.batch == 1 || !step.has(Pass::forward)) return std::nullopt;
  const bool trains = step.has(Pass::backward);
  const std::string held = held_by(step, of_batch);
  if (step.stretches_of(Pass::backward).size() == 1) accumulate_gradients(step);

  double parts = 2;
  if (patient.use.out_of_memory) {
    const double factor =
        step.batch_factor(static_cast<double>(patient.use.usable_bytes.value_or(0)) /
                          margin_after_failure)
            .value_or(0);
    const double wanted = 1 / std::max(factor, 1e-6);
    if (factor > 0 && wanted > 2)
      parts = static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(std::ceil(wanted))));
  }
  std::string batch = parts == 2 ? "half the batch" : fmt::format("1/{} of the batch", parts);
  double factor = 1 / parts;
  if (step.batch) {
    const auto whole = static_cast<double>(*step.batch);
    const double smaller = std::max(std::floor(whole / parts), 1.0);
    batch = fmt::format("a batch of {} in place of {}", smaller, whole);
    factor = smaller / whole;
    parts = std::ceil(whole / smaller);
  }
  step.scale_batch(factor);
  return MemoryOption{
      .name = "micro-batch",
      .cost = fmt::format("{} times as many operators, each smaller", parts),
      .fix = trains ? fmt::format(
                          "Use {}, and add up the gradients of {} such passes before each update.",
                          batch, parts)
                    : fmt::format("Use {}.", batch),
      .reason = fmt::format("{} grows with the batch.", held)};
}

}  // namespace stepscope::analyzer
