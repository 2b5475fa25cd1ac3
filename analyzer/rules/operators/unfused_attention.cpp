// Attention that writes its scores to memory, and passes over them several times.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analyzer/evidence/attention.h"
#include "analyzer/evidence/operators.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/tensor_cores.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using trace::Precision;

// What the fix would save, of the device's work. On a CPU it must be twice that, and twice again
// where the model would have to give up its dropout.
constexpr Threshold least_share{"unfused-attention-share", 0.05};

// The backward pass of a fused kernel computes the scores again: five products for four.
constexpr double recomputation = 1.25;
// Fused kernels reach less of the peak than plain products do, and least on the fastest GPUs.
constexpr double fused_efficiency = 0.9;
constexpr double most_fused_flops_per_s = 350e12;
// 16-bit products of this shape spend most of their time on moving the scores.
constexpr double narrow_products_keep = 0.7;

bool is_product(const Task& task) { return task.kind == WorkKind::product; }

const Task& longest_of(Tasks tasks) { return *std::ranges::max_element(tasks, {}, &Task::ns); }

Shape shape_of_scores(const DeviceWork& work, const AttentionPass& pass) {
  Shape largest;
  for (const Task& task : pass.scores) {
    for (Shape& shape : input_shapes(work.rank.catalog, work.arguments(task)))
      if (elements_of(shape) > elements_of(largest)) largest = std::move(shape);
  }
  return largest;
}

class Estimate {
 public:
  Estimate(const DeviceWork& work, const AttentionPass& first) : work_{work} {
    if (work.is_on_gpu)
      peaks_ = likely_peaks(work.rank, work.rank.events.gpu[first.all.front().kernel].device);
  }

  void add(const AttentionPass& pass) {
    double products_ns = 0;
    for (const Task& task : pass.all) products_ns += is_product(task) ? task.ns : 0;
    const auto all_ns = static_cast<double>(time_of(pass.all));
    const double after_ns = std::min(fused_ns(pass, products_ns), all_ns);
    const double products_keep = std::min(after_ns / std::max(products_ns, 1.0), 1.0);
    const double others_keep =
        std::max(after_ns - products_ns, 0.0) / std::max(all_ns - products_ns, 1.0);
    for (const Task& task : pass.all)
      work_.scale(task, is_product(task) ? products_keep : others_keep, edit);
    remove_calls_between_products(pass, work_.is_on_gpu ? 0 : others_keep);
    observed_ns += time_of(pass.all);
    saved_ns += all_ns - after_ns;
  }

  Edit edit;
  std::int64_t observed_ns = 0;
  double saved_ns = 0;
  bool is_guess = false;

 private:
  double fused_ns(const AttentionPass& pass, double products_ns) {
    const double factor = pass.is_backward ? recomputation : 1;
    if (!work_.is_on_gpu) {
      // The products have the same FLOPs. What one takes longer goes to the pages of the scores.
      auto products = pass.all | std::views::filter(is_product) | std::views::transform(&Task::ns);
      return factor *
             static_cast<double>(std::ranges::distance(products) * std::ranges::min(products));
    }

    const Task& product = pass.all.front();
    const trace::ArgumentsId arguments = work_.arguments(product);
    Precision precision = work_.rank.site(work_.rank.events.gpu[product.kernel]).precision;
    if (precision == Precision::unknown) precision = input_precision(work_.rank.catalog, arguments);
    const auto flops = static_cast<double>(work_.rank.catalog[arguments].flops);
    const bool is_narrow = precision == Precision::fp16 || precision == Precision::bf16;
    if (!is_narrow || !peaks_ || flops <= 0) {
      is_guess = true;
      return products_ns * factor * (is_narrow ? narrow_products_keep : 1);
    }
    const double rate = std::min(*peaks_->usual_flops_per_s(Precision::fp16) * fused_efficiency,
                                 most_fused_flops_per_s);
    const double arithmetic_ns = flops * (pass.is_backward ? 4 : 2) * factor * 1e9 / rate;
    // With short sequences the queries, keys and values are most of the bytes, and those stay.
    const Shape scores = shape_of_scores(work_, pass);
    const double head_size = flops / (2 * std::max(elements_of(scores), 1.0));
    const double keys = scores.empty() ? 0 : std::max(static_cast<double>(scores.back()), 0.0);
    return std::max(arithmetic_ns + kernel_overhead_ns,
                    products_ns * 2 * head_size / (2 * head_size + keys));
  }

  // On a CPU that time includes giving the scores' memory back.
  void remove_calls_between_products(const AttentionPass& pass, double keeps) {
    const SpanIndex before = pass.all[pass.scores.data() - pass.all.data() - 1].op;
    const SpanIndex after = pass.all[pass.scores.data() - pass.all.data() + pass.scores.size()].op;
    if (before == no_span || after == no_span) return;
    const std::vector<trace::Span>& spans = work_.rank.events.spans;
    edit.scale_host({spans[before].end_ns(), spans[after].start_ns}, keeps);
  }

  const DeviceWork& work_;
  std::optional<GpuPeaks> peaks_;
};

bool drops_out_on_cpu(const DeviceWork& work, const AttentionPass& pass) {
  return !work.is_on_gpu && std::ranges::count(pass.scores, WorkKind::random, &Task::kind) > 0;
}

std::string cure_fallback(const DeviceWork& work, const AttentionPass& pass, SpanIndex call) {
  constexpr std::string_view fell_back = "scaled_dot_product_attention has no fused kernel";
  if (drops_out_on_cpu(work, pass)) {
    return fmt::format(
        "On a CPU, {} with dropout. Set the attention's dropout to 0, if the model "
        "can do without it.",
        fell_back);
  }
  const trace::ArgumentsId arguments = work.rank.events.spans[call].arguments;
  const std::vector<Shape> inputs = input_shapes(work.rank.catalog, arguments);
  const Precision precision = input_precision(work.rank.catalog, arguments);
  if (work.is_on_gpu && precision == Precision::fp64)
    return fmt::format("{} for float64. Give it 32 bits or 16.", fell_back);
  if (inputs.size() >= 3 && !inputs[0].empty()) {
    const auto is_4d = [](const Shape& shape) { return shape.size() == 4; };
    if (!std::ranges::all_of(std::span{inputs}.first(3), is_4d)) {
      return fmt::format(
          "{} for inputs of {} dimensions. Shape them as (batch, heads, length, size).", fell_back,
          inputs[0].size());
    }
    if (inputs[0][0] != inputs[1][0])
      return fmt::format("{} for keys that are broadcast. Expand them to the batch.", fell_back);
    if (work.is_on_gpu && inputs[0][1] != inputs[1][1]) {
      return fmt::format(
          "{} for grouped heads with a mask or in 32 bits. Repeat the keys and "
          "values to {} heads.",
          fell_back, inputs[0][1]);
    }
    if (work.is_on_gpu && inputs[0][3] % 8 != 0)
      return fmt::format("{} for heads of size {}. Make that a multiple of 8.", fell_back,
                         inputs[0][3]);
    if (!work.is_on_gpu && inputs[0][3] != inputs[2][3])
      return fmt::format("On a CPU, {} for values of another size than the keys. Pad them.",
                         fell_back);
  }
  return "Let scaled_dot_product_attention choose a fused kernel: remove any sdpa_kernel or "
         "enable_*_sdp(False) that forbids it. Under sdpa_kernel(SDPBackend.FLASH_ATTENTION), "
         "PyTorch says what else stands in the way.";
}

AttentionLibrary library_of(const LinkedRank& rank, const std::string& location) {
  AttentionLibrary library = attention_library_of(location, {});
  for (const Frame& frame : rank.stacks.frames) {
    if (library == AttentionLibrary::none)
      library = attention_library_of(frame.file, frame.function);
  }
  return library;
}

bool may_mask(const DeviceWork& work, const Task& task) {
  const LinkedRank& rank = work.rank;
  const std::string_view name = task.op != no_span
                                    ? rank.name(rank.events.spans[task.op])
                                    : rank.catalog[rank.site(rank.events.gpu[task.kernel]).name];
  return std::ranges::any_of(
      std::array{"mask", "where", "add", "tril", "triu"},
      [&](const char* part) { return name.find(part) != std::string_view::npos; });
}

// A call without these would compute something else, and might let a model see future tokens.
std::string arguments_to_keep(const DeviceWork& work, std::span<const AttentionPass> passes) {
  bool masks = false;
  bool drops_out = false;
  for (const AttentionPass& pass : passes) {
    if (pass.is_backward) continue;
    masks |= std::ranges::any_of(pass.all, [&](const Task& task) { return may_mask(work, task); });
    drops_out |= std::ranges::count(pass.scores, WorkKind::random, &Task::kind) > 0;
  }
  constexpr Wording of_mask{
      .pytorch =
          " Keep the mask: pass is_causal=True for a causal one, or else attn_mask=, in which True "
          "means to attend.",
      .engine = " Keep the mask: a causal one is the option .is_causal = true.",
      .neutral = " Give it the mask too."};
  std::string text = masks ? std::string{of_mask.for_trace(work.rank)} : "";
  if (drops_out && work.rank.events.facts.framework == trace::Framework::pytorch)
    text += " Pass the dropout as dropout_p, which must be 0 in evaluation.";
  return text;
}

std::string cure_written(const DeviceWork& work, const AttentionPass& pass,
                         std::span<const AttentionPass> passes, const std::string& location) {
  constexpr Wording own{
      .pytorch =
          "Replace the two matmuls, and the scale and softmax between them, with "
          "F.scaled_dot_product_attention(q, k, v).",
      .engine = "Replace the two matmuls and the softmax with scaled_dot_product_attention.",
      .neutral =
          "Replace the two matmuls and the softmax with a fused kernel, such as PyTorch's "
          "scaled_dot_product_attention."};
  std::string fix = own.for_trace(work.rank) + arguments_to_keep(work, passes);
  const AttentionLibrary library = library_of(work.rank, location);
  if (library == AttentionLibrary::hugging_face) {
    fix = R"(Load the model with attn_implementation="sdpa". One that lacks that option needs )"
          "F.scaled_dot_product_attention in its attention module.";
  } else if (library == AttentionLibrary::multihead_module) {
    fix =
        "Call nn.MultiheadAttention with need_weights=False, so that it uses "
        "scaled_dot_product_attention.";
  }
  if (drops_out_on_cpu(work, pass)) fix += " On a CPU, that is fused only with a dropout of 0.";
  return fix;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const DeviceWork work{rank};
  const std::vector<AttentionPass> passes = unfused_attention(work);
  if (passes.empty()) return Clean{};
  Estimate estimate{work, passes.front()};
  Places places{rank};
  for (const AttentionPass& pass : passes) {
    estimate.add(pass);
    const auto softmax = std::ranges::find(pass.scores, WorkKind::softmax, &Task::kind);
    if (!pass.is_backward) {
      places.add(work.issuer(softmax == pass.scores.end() ? longest_of(pass.scores) : *softmax),
                 time_of(pass.all));
    }
  }
  const std::int64_t work_ns = time_of(work.tasks);
  const double saved_share = share_of(static_cast<std::int64_t>(estimate.saved_ns), work_ns);
  const AttentionPass& worst = *std::ranges::max_element(passes, {}, [](const AttentionPass& pass) {
    return pass.is_backward ? -1 : time_of(pass.all);
  });
  const double least = subject.thresholds[least_share] * (work.is_on_gpu ? 1 : 2) *
                       (drops_out_on_cpu(work, worst) ? 2 : 1);
  if (saved_share <= 0 || saved_share < least) return Clean{};

  SpanIndex call = work.called_by(worst.all.front(), is_attention_call);
  if (call == no_span) call = work.called_by(worst.all.front(), is_attention_fallback);
  const Shape scores = shape_of_scores(work, worst);
  const double share = share_of(estimate.observed_ns, work_ns);
  const std::string location = places.costliest();
  Finding finding{
      .title = call == no_span ? "Attention is written out, and not fused"
                               : "Attention falls back on its unfused kernel",
      .summary = fmt::format(
          "Its matmuls, softmax and masks take {}, {} of the {}'s work{}",
          per_step(rank, estimate.observed_ns, format_duration), format_share(share),
          work.is_on_gpu ? "GPU" : "CPU",
          scores.size() < 2 ? ""
                            : fmt::format(", on {} x {} scores", scores.end()[-2], scores.back())),
      .location = location,
      .fix = call == no_span ? cure_written(work, worst, passes, location)
                             : cure_fallback(work, worst, call),
      .assumption = "Assumes that a fused kernel takes as long as the arithmetic of the matmuls.",
      .evidence = {{"passes", std::ssize(passes)}, {"share_of_work", share}},
      .observed_ns = estimate.observed_ns,
  };
  if (estimate.is_guess) finding.doubt = Doubt{0.7, 1.2};
  return Diagnosis{std::move(finding), std::move(estimate.edit)}.at(
      places.weighed(saved_share, least));
}

}  // namespace

Rule unfused_attention_rule() {
  return {.name = "unfused-attention",
          .needs = DeviceWork::needs(),
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
