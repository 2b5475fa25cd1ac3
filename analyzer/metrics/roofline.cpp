#include "analyzer/metrics/roofline.h"

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/link/gpu/gpu_presence.h"
#include "analyzer/link/operator_costs.h"
#include "analyzer/link/wrapper_hooks.h"
#include "dialects/arguments.h"
#include "dialects/gpu/call_names.h"
#include "dialects/gpu/peaks.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Precision;
using trace::Role;

// The step's rate is given only if FLOPs are known for this much of the time of matrix work.
constexpr double least_coverage = 0.9;

constexpr std::size_t most_points = 100;

// What the calls of one point have in common.
struct Key {
  trace::TextId name;
  Role role;
  trace::TextId shapes;
  std::int64_t flops;
  std::int64_t bytes;
  Precision precision;

  auto operator<=>(const Key&) const = default;
};

struct Tally {
  void add(const LinkedRank& rank, const trace::Span& op, Role role, Precision precision,
           std::int64_t duration_ns) {
    const trace::Arguments& given = rank.catalog[op.arguments];
    Calls& calls =
        by_key[{rank.site(op).name, role, given.shapes, given.flops, given.bytes, precision}];
    ++calls.count;
    calls.total_ns += duration_ns;
  }

  struct Calls {
    std::int64_t count = 0;
    std::int64_t total_ns = 0;
  };
  std::map<Key, Calls> by_key;
  std::int64_t uncosted_matrix_ns = 0;
};

// That of the busiest stream.
std::optional<trace::DeviceId> main_gpu(const LinkedRank& rank) {
  if (!rank.has_gpu_work()) return std::nullopt;
  return std::ranges::max_element(rank.streams.all, {},
                                  [](const Stream& stream) { return stream.work.size(); })
      ->device;
}

// The link to the host limits such a copy, and not the GPU's memory.
bool crosses_to_host(const LinkedRank& rank, GpuIndex at) {
  const trace::GpuEvent& event = rank.events.gpu[at];
  return rank.site(event).kind == Kind::memcpy &&
         classify_copy(rank.name(event)).direction != CopyDirection::on_device;
}

// Only a kernel's name tells whether f32 factors went through tensor cores.
Precision precision_of(const LinkedRank& rank, const GpuCall& call, bool has_tf32) {
  const Precision given = input_precision(rank.catalog, rank.events.spans[call.op].arguments);
  if (given != Precision::fp32 && given != Precision::unknown) return given;
  const trace::GpuEvent* longest = nullptr;
  for (const GpuIndex at : call.work) {
    const trace::GpuEvent& event = rank.events.gpu[at];
    if (!is_matrix_work(rank.site(event).role)) continue;
    if (!longest || event.duration_ns > longest->duration_ns) longest = &event;
  }
  if (!longest) return given;
  const Precision named = rank.site(*longest).precision;
  return named != Precision::unknown || has_tf32 ? named : given;
}

Tally tally_on_gpu(const LinkedRank& rank, bool has_tf32) {
  Tally tally;
  for (const GpuCall& call : GpuCalls{rank}) {
    const Role first_role = rank.site(rank.events.gpu[call.work.front()]).role;
    if (call.op == no_span) {
      if (is_matrix_work(first_role)) tally.uncosted_matrix_ns += call.gpu_ns;
    } else if (std::ranges::none_of(call.work,
                                    [&](GpuIndex at) { return crosses_to_host(rank, at); })) {
      const trace::Span& op = rank.events.spans[call.op];
      const Role role = rank.site(op).role == Role::none ? first_role : rank.site(op).role;
      tally.add(rank, op, role, precision_of(rank, call, has_tf32), call.gpu_ns);
    }
  }
  return tally;
}

Tally tally_on_host(const LinkedRank& rank) {
  // An operator's time on the host says nothing of the kernels that it launched.
  if (may_use_gpu(rank)) return {};
  const WrapperHooks hooks{rank};
  Tally tally;
  for (const Interval& time : rank.steady.parts()) {
    for (const SpanIndex index : rank.spans_in(time)) {
      const trace::Span& span = rank.events.spans[index];
      const Role role = rank.site(span).role;
      const trace::Arguments& cost = rank.catalog[span.arguments];
      const bool may_count = cost.bytes > 0 || cost.flops > 0 || is_matrix_work(role);
      if (!may_count || !rank.is_in_loop(span)) continue;
      const SpanIndex owner = costed_operator(rank, index);
      if (owner == index) {
        tally.add(rank, span, role, input_precision(rank.catalog, span.arguments),
                  hooks.own_ns(index));
      } else if (owner == no_span && is_matrix_work(role)) {
        tally.uncosted_matrix_ns += span.duration_ns;
      }
    }
  }
  return tally;
}

void compare_with(const GpuPeaks& peaks, Roofline::Point& point) {
  if (!point.bytes) return;
  const double of_memory = *point.bytes_per_s() / peaks.bytes_per_s();
  double of_arithmetic = 0;
  if (is_matrix_work(point.role)) {
    const std::optional<double> peak = peaks.flops_per_s(point.precision);
    if (!peak || !point.flops) return;
    of_arithmetic = *point.flops_per_s() / *peak;
  }
  point.share_of_limit = std::max(of_memory, of_arithmetic);
  point.is_memory_bound = of_memory >= of_arithmetic;
}

std::vector<Roofline::Point> points_of(const Tally& tally, const trace::Catalog& catalog) {
  std::vector<Roofline::Point> points;
  for (const auto& [key, calls] : tally.by_key) {
    if (calls.total_ns <= 0) continue;
    const auto over_calls = [count = static_cast<double>(calls.count)](std::int64_t each) {
      return each < 0 ? std::nullopt : std::optional{count * static_cast<double>(each)};
    };
    points.push_back({.name = std::string{catalog[key.name]},
                      .shapes = std::string{catalog[key.shapes]},
                      .role = key.role,
                      .precision = key.precision,
                      .count = calls.count,
                      .total_ns = calls.total_ns,
                      .flops = over_calls(key.flops),
                      .bytes = over_calls(key.bytes)});
  }
  std::ranges::stable_sort(points, std::ranges::greater{}, &Roofline::Point::total_ns);
  return points;
}

struct MatrixWork {
  std::int64_t total_ns = 0;
  std::int64_t with_flops_ns = 0;
  std::int64_t with_peak_ns = 0;
  double flops = 0;
  double seconds_at_peak = 0;

  bool is_covered_by(std::int64_t ns) const {
    return ns > 0 && static_cast<double>(ns) >= least_coverage * static_cast<double>(total_ns);
  }
};

MatrixWork sum_matrix_work(std::span<const Roofline::Point> points,
                           const std::optional<GpuPeaks>& peaks) {
  MatrixWork sum;
  for (const Roofline::Point& point : points) {
    if (!is_matrix_work(point.role)) continue;
    sum.total_ns += point.total_ns;
    if (!point.flops) continue;
    sum.with_flops_ns += point.total_ns;
    sum.flops += *point.flops;
    if (const auto peak = peaks ? peaks->flops_per_s(point.precision) : std::nullopt) {
      sum.with_peak_ns += point.total_ns;
      sum.seconds_at_peak += *point.flops / *peak;
    }
  }
  return sum;
}

// Of the points that are there, so that a chart has no roof that nothing could reach.
std::vector<Roofline::Ceiling> ceilings_over(std::span<const Roofline::Point> points,
                                             const GpuPeaks& peaks) {
  std::set<Precision> precisions;
  for (const Roofline::Point& point : points) {
    if (is_matrix_work(point.role)) precisions.insert(point.precision);
  }
  if (precisions.empty()) precisions.insert(Precision::fp32);
  std::vector<Roofline::Ceiling> ceilings;
  for (const Precision precision : precisions) {
    if (const auto peak = peaks.flops_per_s(precision)) ceilings.push_back({precision, *peak});
  }
  return ceilings;
}

double gpus_in_use(const LinkedRank& rank) {
  std::set<std::int64_t> indices;
  for (const Stream& stream : rank.streams.all)
    indices.insert(rank.catalog.devices[stream.device].index);
  return static_cast<double>(indices.size());
}

}  // namespace

Roofline roofline(const LinkedRank& rank, std::int64_t elapsed_ns) {
  const std::optional<trace::DeviceId> gpu = main_gpu(rank);
  const auto peaks = gpu ? peaks_of(rank.catalog.devices[*gpu]) : std::nullopt;
  const Tally tally = gpu ? tally_on_gpu(rank, !peaks || peaks->tf32 > 0) : tally_on_host(rank);

  Roofline result{.points = points_of(tally, rank.catalog)};
  if (peaks) {
    for (Roofline::Point& point : result.points) compare_with(*peaks, point);
    result.ceilings = ceilings_over(result.points, *peaks);
    result.peak_bytes_per_s = peaks->bytes_per_s();
  }
  MatrixWork matrix = sum_matrix_work(result.points, peaks);
  matrix.total_ns += tally.uncosted_matrix_ns;
  result.points.resize(std::min(result.points.size(), most_points));
  result.points.shrink_to_fit();
  result.points.shrink_to_fit();
  if (elapsed_ns <= 0) return result;

  const double seconds = static_cast<double>(elapsed_ns) / 1e9;
  if (matrix.is_covered_by(matrix.with_flops_ns)) result.flops_per_s = matrix.flops / seconds;
  if (matrix.is_covered_by(matrix.with_peak_ns))
    result.utilization = matrix.seconds_at_peak / seconds / gpus_in_use(rank);
  return result;
}

}  // namespace stepscope::analyzer
