#include "analyzer/rules/compile/compile_savings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analyzer/evidence/recurrence.h"
#include "analyzer/units.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

// Fewer compiled calls than this may all be slow first ones.
constexpr std::size_t least_compiled_calls = 3;

std::int64_t host_ns(const LinkedRank& rank, SpanIndex span) {
  return rank.events.spans[span].duration_ns;
}

std::int64_t gpu_ns(const LinkedRank& rank, SpanIndex span) {
  std::int64_t total_ns = 0;
  for (const GpuIndex at : rank.work_launched_by(span)) total_ns += rank.events.gpu[at].duration_ns;
  return total_ns;
}

std::vector<SpanIndex> outermost_operators(const LinkedRank& rank, SpanIndex call) {
  const trace::Span& whole = rank.events.spans[call];
  std::vector<SpanIndex> operators;
  for (const SpanIndex index : rank.spans_in(interval_of(whole))) {
    const trace::Span& span = rank.events.spans[index];
    if (span.thread != whole.thread || rank.site(span).kind != trace::Kind::op) continue;
    if (operators.empty() || span.start_ns >= rank.events.spans[operators.back()].end_ns()) {
      operators.push_back(index);
    }
  }
  return operators;
}

// The median of each operator on each set of shapes. One call's slowest may only have been held up.
class UsualCosts {
 public:
  UsualCosts(const LinkedRank& rank, std::span<const SpanIndex> calls) {
    const auto cost_ns = rank.has_gpu_work() ? gpu_ns : host_ns;
    std::map<Key, std::vector<std::int64_t>> samples_ns;
    for (const SpanIndex call : calls) {
      for (const SpanIndex index : outermost_operators(rank, call)) {
        samples_ns[key_of(rank.events.spans[index])].push_back(cost_ns(rank, index));
      }
    }
    for (auto& [key, samples] : samples_ns) medians_ns_[key] = lower_median(std::move(samples));
  }

  std::int64_t of(const trace::Span& span) const { return medians_ns_.at(key_of(span)); }

 private:
  using Key = std::pair<trace::SiteId, trace::ArgumentsId>;
  static Key key_of(const trace::Span& span) { return {span.site, span.arguments}; }

  std::map<Key, std::int64_t> medians_ns_;
};

// A graph has no code between its operators, and passes over memory once for each element-wise
// chain.
void fuse_operators(const LinkedRank& rank, SpanIndex call, const UsualCosts& costs, Edit& edit) {
  const trace::Span& whole = rank.events.spans[call];
  const std::vector<SpanIndex> operators = outermost_operators(rank, call);
  if (operators.empty()) return;
  const auto ends_chain = [&](SpanIndex span) {
    return rank.site(rank.events.spans[span]).role != trace::Role::elementwise;
  };
  const auto cost = [&](SpanIndex span) { return costs.of(rank.events.spans[span]); };
  std::int64_t removed_from_ns = whole.start_ns;
  const auto remove_until = [&](std::int64_t time_ns) {
    if (rank.is_in_loop(whole)) edit.scale_host({removed_from_ns, time_ns}, 0);
  };
  for (auto first = operators.begin(); first != operators.end();) {
    const auto end = std::max(std::find_if(first, operators.end(), ends_chain), first + 1);
    const SpanIndex kept = *std::ranges::max_element(first, end, {}, cost);
    for (; first != end; ++first) {
      if (*first != kept) edit.scale_span(rank, *first, 0);
    }
    remove_until(rank.events.spans[kept].start_ns);
    removed_from_ns = rank.events.spans[kept].end_ns();
  }
  remove_until(whole.end_ns());
}

}  // namespace

// A recompile that runs the function as it traces it is a call, which must still be made.
void CompileSavings::remove_recompiles(const CompileHistory& history) {
  const bool is_over = history.function.limit_hit || !goes_on(rank_, history.recompiles);
  std::vector<SpanIndex> calls;
  for (const Interval& recompile : history.recompiles) {
    if (recompile.duration_ns() == 0) continue;
    has_recompiles_ = true;
    if (is_over) {
      observed_.push_back(recompile);
      once_ns_ += recompile.overlap_ns(rank_.window);
      continue;
    }
    const std::int64_t middle_ns = recompile.start_ns + recompile.duration_ns() / 2;
    const auto next =
        std::ranges::upper_bound(history.traced_calls, middle_ns, {},
                                 [&](SpanIndex call) { return rank_.events.spans[call].start_ns; });
    if (next != history.traced_calls.begin() && rank_.events.spans[next[-1]].end_ns() > middle_ns) {
      calls.push_back(next[-1]);
    } else {
      observed_.push_back(recompile);
      edit_.scale_host(recompile, 0);
    }
  }
  compile_calls(history, calls);
}

void CompileSavings::compile_calls(const CompileHistory& history,
                                   std::span<const SpanIndex> calls) {
  if (calls.empty()) return;
  for (const SpanIndex call : calls) observed_.push_back(interval_of(rank_.events.spans[call]));
  if (history.compiled_calls.size() >= least_compiled_calls) {
    match_compiled_calls(history.compiled_calls, calls);
    has_matched_ = true;
  } else {
    const UsualCosts costs{rank_, calls};
    for (const SpanIndex call : calls) fuse_operators(rank_, call, costs, edit_);
    has_fused_ = true;
  }
}

void CompileSavings::match_compiled_calls(std::span<const SpanIndex> compiled,
                                          std::span<const SpanIndex> calls) {
  const auto share_kept = [&](auto cost_ns) {
    const auto median_ns = [&](std::span<const SpanIndex> spans) {
      std::vector<std::int64_t> costs_ns;
      for (const SpanIndex span : spans) costs_ns.push_back(cost_ns(rank_, span));
      return lower_median(std::move(costs_ns));
    };
    const std::int64_t now_ns = median_ns(calls);
    return now_ns == 0 ? 1 : std::min(share_of(median_ns(compiled), now_ns), 1.0);
  };
  const double host_keeps = share_kept(host_ns);
  const double gpu_keeps = share_kept(gpu_ns);
  for (const SpanIndex call : calls) {
    const trace::Span& span = rank_.events.spans[call];
    if (rank_.is_in_loop(span)) edit_.scale_host(interval_of(span), host_keeps);
    for (const GpuIndex at : rank_.work_launched_by(call)) edit_.scale_gpu(at, gpu_keeps);
  }
}

Diagnosis CompileSavings::complete(Finding finding) && {
  if (observed_.empty()) return {std::move(finding), std::nullopt};
  finding.observed_ns = Coverage{std::move(observed_)}.overlap_ns(rank_.window);
  std::vector<std::string_view> assumptions;
  if (has_recompiles_) assumptions.emplace_back("these steps no longer recompile");
  if (has_matched_) assumptions.emplace_back("each call takes as long as the compiled ones did");
  if (has_fused_) {
    assumptions.emplace_back("a chain of element-wise operators takes as long as its slowest");
  }
  finding.assumption = fmt::format("Assumes that {}.", fmt::join(assumptions, ", and that "));
  if (once_ns_ > 0) finding.saving_ns = once_ns_;
  if (edit_.host.empty() && edit_.gpu.empty()) return {std::move(finding), std::nullopt};
  return {std::move(finding), std::move(edit_)};
}

}  // namespace stepscope::analyzer
