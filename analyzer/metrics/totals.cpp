#include <algorithm>
#include <unordered_map>

#include "analyzer/link/steps/named_ranges.h"
#include "analyzer/metrics/metrics.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

class TotalsByName {
 public:
  void add(trace::TextId name, std::int64_t duration_ns, std::int64_t self_ns) {
    NamedTotal& total = totals_[name];
    ++total.count;
    total.total_ns += duration_ns;
    total.self_ns += self_ns;
  }

  std::vector<NamedTotal> largest_first(const trace::Catalog& catalog) const {
    std::vector<NamedTotal> totals;
    for (const auto& [name, total] : totals_) totals.emplace_back(total).name = catalog[name];
    std::ranges::sort(totals, [](const NamedTotal& left, const NamedTotal& right) {
      return left.self_ns != right.self_ns ? left.self_ns > right.self_ns : left.name < right.name;
    });
    return totals;
  }

 private:
  std::unordered_map<trace::TextId, NamedTotal> totals_;
};

std::vector<NamedTotal> span_totals(const LinkedRank& rank, bool (*is_wanted)(Kind)) {
  const Coverage left_out = rank.undetailed | outside_ranges(rank);
  TotalsByName totals;
  for (const SpanIndex index : rank.selected_spans()) {
    const trace::Span& span = rank.events.spans[index];
    const trace::Site& site = rank.site(span);
    if (is_wanted(site.kind) && !left_out.contains(span.start_ns))
      totals.add(site.name, span.duration_ns, rank.nesting.self_ns[index]);
  }
  return totals.largest_first(rank.catalog);
}

}  // namespace

void add_totals(const LinkedRank& rank, Totals& totals) {
  const Coverage outside = outside_ranges(rank);
  for (const std::size_t index : rank.selected_gpu_events()) {
    if (outside.contains(rank.launches[index].issued_ns)) continue;
    const trace::GpuEvent& event = rank.events.gpu[index];
    const Kind kind = rank.site(event).kind;
    totals.kernels += kind == Kind::kernel;
    totals.memcpys += kind == Kind::memcpy;
    totals.memsets += kind == Kind::memset;
    if (kind == Kind::kernel) totals.kernel_ns += event.duration_ns;
  }
  for (const trace::SourceId id : rank.events.sources) {
    const trace::GpuTotals& unread = rank.catalog.sources[id].unread;
    totals.kernels += unread.kernels;
    totals.memcpys += unread.memcpys;
    totals.memsets += unread.memsets;
    totals.kernel_ns += unread.kernel_ns;
  }
  totals.recompiles += std::ranges::count_if(rank.events.compiles, [&](const trace::Compile& each) {
    return each.action == trace::CompileAction::recompile && rank.window.contains(each.start_ns) &&
           !outside.contains(each.start_ns);
  });
}

std::vector<NamedTotal> operator_totals(const LinkedRank& rank) {
  return span_totals(rank, trace::is_operation);
}

std::vector<NamedTotal> gpu_call_totals(const LinkedRank& rank) {
  return span_totals(rank, [](Kind kind) { return kind == Kind::runtime; });
}

std::vector<NamedTotal> kernel_totals(const LinkedRank& rank) {
  const Coverage outside = outside_ranges(rank);
  TotalsByName totals;
  for (const GpuIndex index : rank.work_issued_in(rank.window)) {
    if (outside.contains(rank.launches[index].issued_ns)) continue;
    const trace::GpuEvent& event = rank.events.gpu[index];
    const trace::Site& site = rank.site(event);
    if (site.kind == Kind::kernel && rank.is_selected(index))
      totals.add(site.name, event.duration_ns, event.duration_ns);
  }
  return totals.largest_first(rank.catalog);
}

}  // namespace stepscope::analyzer
