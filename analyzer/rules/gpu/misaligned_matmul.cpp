// Matmuls on tensor cores with a size that keeps them from the fastest kernels.
#include <fmt/format.h>

#include <array>
#include <set>

#include "analyzer/evidence/attention.h"
#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/tensor_cores.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/arguments.h"

namespace stepscope::analyzer {
namespace {

using trace::Precision;

// Of kernel time.
constexpr Threshold least_share{"misaligned-matmul-share", 0.01};

constexpr std::int64_t alignment = 8;
constexpr double most_speedup = 2;
// Without shapes, only a kernel of this length is known to have enough work to gain.
constexpr std::int64_t least_named_kernel_ns = 100'000;
constexpr double named_kernel_keeps = 0.6;
constexpr std::int64_t unknown_size = 0;

using Sizes =
    std::array<std::int64_t, 3>;  // The rows of the left factor, and both sizes of the right.

bool is_narrow(Precision precision) {
  return precision == Precision::fp16 || precision == Precision::bf16;
}

// The factors are the last two matrices. The second may be stored transposed.
std::optional<Sizes> sizes_of(std::vector<Shape> inputs) {
  std::erase_if(inputs, [](const Shape& shape) { return shape.size() < 2; });
  if (inputs.size() < 2) return std::nullopt;
  const Shape& left = inputs.end()[-2];
  const Shape& right = inputs.back();
  auto rows = static_cast<std::uint64_t>(left.end()[-2]);
  // A stack of matrices that share their right side is one tall matrix.
  for (std::size_t at = 0; right.size() == 2 && at + 2 < left.size(); ++at) rows *= left[at];
  return Sizes{static_cast<std::int64_t>(rows), right.end()[-2], right.back()};
}

// Empty for a call that is no 16-bit matmul. A size of 1 makes a product with a vector, which
// padding would not help.
std::optional<Sizes> sizes_if_odd(const LinkedRank& rank, const trace::Span& op) {
  if (rank.site(op).role != trace::Role::matmul ||
      !is_narrow(input_precision(rank.catalog, op.arguments))) {
    return std::nullopt;
  }
  const std::optional<Sizes> sizes = sizes_of(input_shapes(rank.catalog, op.arguments));
  const auto is_odd = [](std::int64_t size) { return size % alignment != 0; };
  if (!sizes || std::ranges::min(*sizes) <= 1 || std::ranges::none_of(*sizes, is_odd))
    return std::nullopt;
  return sizes;
}

// The sequence's length is not the model's to choose, and fused attention takes any.
std::set<GpuIndex> attention_kernels(const LinkedRank& rank) {
  const DeviceWork work{rank};
  std::set<GpuIndex> kernels;
  for (const AttentionPass& pass : unfused_attention(work)) {
    for (const Task& task : pass.all) kernels.insert(task.kernel);
  }
  return kernels;
}

struct Tally {
  Places places;
  std::int64_t work_ns = 0;
  std::int64_t misaligned_ns = 0;
  std::int64_t without_shapes_ns = 0;
  std::map<std::int64_t, std::int64_t> ns_by_size;
  std::vector<GpuCall> calls;
};

bool may_be_narrow_matmul(const trace::Site& kernel) {
  return kernel.role == trace::Role::matmul &&
         (is_narrow(kernel.precision) || kernel.precision == Precision::unknown);
}

void count_paddable(const LinkedRank& rank, std::vector<std::pair<GpuCall, Sizes>> odd_calls,
                    Tally& tally) {
  const std::set<GpuIndex> attention = attention_kernels(rank);
  std::erase_if(odd_calls,
                [&](const auto& odd) { return attention.contains(odd.first.work.back()); });
  // Only the length of a row in memory must be aligned. The number of tokens or samples is never
  // that, although the backward pass has it in every position.
  std::set<std::int64_t> row_lengths;
  for (const auto& [call, sizes] : odd_calls) {
    if (rank.attribution.of(call.op).phase != Phase::backward)
      row_lengths.insert({sizes[1], sizes[2]});
  }
  for (const auto& [call, sizes] : odd_calls) {
    const auto odd = std::ranges::find_if(sizes.rbegin(), sizes.rend(), [&](std::int64_t size) {
      return size % alignment != 0 && row_lengths.contains(size);
    });
    if (odd == sizes.rend() && call.op != no_span) continue;
    tally.misaligned_ns += call.gpu_ns;
    tally.ns_by_size[call.op == no_span ? unknown_size : *odd] += call.gpu_ns;
    tally.places.add(call.op == no_span ? issuer_of(rank, call.work.front()) : call.op,
                     call.gpu_ns);
    tally.calls.push_back(call);
  }
}

Tally count_calls(const LinkedRank& rank, const GpuCalls& calls) {
  Tally tally{.places = Places{rank}};
  std::map<std::pair<trace::SiteId, trace::ArgumentsId>, std::optional<Sizes>> known;
  std::vector<std::pair<GpuCall, Sizes>> odd_calls;
  for (const GpuCall& call : calls) {
    tally.work_ns += call.gpu_ns;
    if (call.op == no_span) {
      const trace::GpuEvent& kernel = rank.events.gpu[call.work.front()];
      if (may_be_narrow_matmul(rank.site(kernel))) tally.without_shapes_ns += call.gpu_ns;
      if (call.gpu_ns >= least_named_kernel_ns &&
          is_unaligned_matmul(rank.name(kernel), rank.site(kernel)))
        odd_calls.emplace_back(call, Sizes{});
      continue;
    }
    const trace::Span& op = rank.events.spans[call.op];
    const auto [sizes, is_new] = known.try_emplace({op.site, op.arguments});
    if (is_new) sizes->second = sizes_if_odd(rank, op);
    if (sizes->second) odd_calls.emplace_back(call, *sizes->second);
  }
  if (!odd_calls.empty()) count_paddable(rank, std::move(odd_calls), tally);
  return tally;
}

Edit when_aligned(const LinkedRank& rank, const Tally& tally, const GpuPeaks& peaks) {
  Edit edit;
  for (const GpuCall& call : tally.calls) {
    if (call.op == no_span) edit.scale_gpu(call.work.front(), named_kernel_keeps);
    if (call.op == no_span || call.gpu_ns == 0) continue;
    const trace::Arguments& cost = rank.catalog[rank.events.spans[call.op].arguments];
    const double seconds =
        std::max(static_cast<double>(cost.flops) / *peaks.usual_flops_per_s(Precision::fp16),
                 static_cast<double>(cost.bytes) / (memory_efficiency * peaks.bytes_per_s()));
    const double keeps = (seconds * 1e9 + kernel_overhead_ns) / static_cast<double>(call.gpu_ns);
    for (const GpuIndex at : call.work)
      edit.scale_gpu(at, std::clamp(keeps, 1 / most_speedup, 1.0));
  }
  return edit;
}

Diagnosis diagnose(const Tally& tally, const LinkedRank& rank) {
  const std::int64_t size = costliest_of(tally.ns_by_size);
  const double share = share_of(tally.misaligned_ns, tally.work_ns);
  Diagnosis diagnosis{{
      .title = "Matmuls have a size that is no multiple of 8",
      .summary =
          fmt::format("They take {}, {} of the GPU's work, {}",
                      per_step(rank, tally.misaligned_ns, format_duration), format_share(share),
                      size == unknown_size ? "in kernels for unaligned rows"
                                           : fmt::format("most of all with a size of {}", size)),
      .location = tally.places.costliest(),
      .fix =
          size == unknown_size
              ? "Pad the vocabulary or the layer whose size is no multiple of 8. A trace with "
                "shapes names that size."
              : fmt::format("Pad the layer or the vocabulary of size {} to a multiple of 8.", size),
      .evidence = {{"calls", std::ssize(tally.calls)},
                   {"size", size},
                   {"share_of_gpu_work", share}},
      .observed_ns = tally.misaligned_ns,
  }};
  const trace::DeviceId device = rank.events.gpu[tally.calls.front().work.front()].device;
  if (const std::optional<GpuPeaks> peaks = likely_peaks(rank, device)) {
    diagnosis.fix = when_aligned(rank, tally, *peaks);
    diagnosis.finding.assumption =
        "Assumes that they then reach the GPU's usual rate, but no more than twice their speed.";
    if (peaks->is_estimate || size == unknown_size) diagnosis.finding.doubt = Doubt{0.5, 1.2};
  }
  return diagnosis;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const GpuCalls calls{rank};
  const Tally tally = count_calls(rank, calls);
  const auto matters = [&](std::int64_t ns) {
    return ns > 0 && share_of(ns, tally.work_ns) >= subject.thresholds[least_share];
  };
  if (matters(tally.misaligned_ns)) {
    return diagnose(tally, rank)
        .at(tally.places.weighed(share_of(tally.misaligned_ns, tally.work_ns),
                                 subject.thresholds[least_share]));
  }
  if (!matters(tally.without_shapes_ns)) return Clean{};
  constexpr Wording remedy{
      .pytorch = "some matmuls have no shapes; record with record_shapes=True and no CUDA graphs",
      .engine = "some matmuls have no shapes; record without cuda_graph",
      .neutral = "some matmuls have no shapes; record their operators too",
      .nsight = "some matmuls have no shapes; in PyTorch, use emit_nvtx(record_shapes=True)",
      .pytorch_with_shapes =
          "some matmuls have no shapes, although shapes were on; record without CUDA graphs"};
  return NotChecked{remedy.for_trace(rank)};
}

}  // namespace

Rule misaligned_matmul_rule() {
  return {.name = "misaligned-matmul",
          .needs = {Need::detail, Need::kernels},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
