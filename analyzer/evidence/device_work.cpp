#include "analyzer/evidence/device_work.h"

#include <algorithm>
#include <optional>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/link/operator_costs.h"
#include "analyzer/link/wrapper_hooks.h"
#include "dialects/gpu/call_names.h"

namespace stepscope::analyzer {

using trace::Kind;
using trace::Role;

std::int64_t time_of(Tasks tasks) {
  std::int64_t ns = 0;
  for (const Task& task : tasks) ns += task.ns;
  return ns;
}

DeviceWork::DeviceWork(const LinkedRank& linked) : rank{linked}, is_on_gpu{linked.has_gpu_work()} {
  if (is_on_gpu) {
    add_kernels();
    ask_operators();
  } else if (rank.events.facts.framework == trace::Framework::pytorch) {
    add_operators();
  }
}

void DeviceWork::add_kernels() {
  std::vector<std::optional<WorkKind>> kinds(rank.catalog.site_count());
  is_float64_.resize(kinds.size());
  for (const Interval& time : rank.steady.parts()) {
    for (const GpuIndex at : rank.work_issued_in(time)) {
      const trace::GpuEvent& event = rank.events.gpu[at];
      const trace::Site& site = rank.site(event);
      const bool is_copy = site.kind == Kind::memcpy &&
                           classify_copy(rank.name(event)).direction == CopyDirection::on_device;
      if (!is_copy && (site.kind != Kind::kernel || site.role == Role::collective)) continue;
      const auto id = static_cast<std::size_t>(event.site);
      if (!kinds[id]) {
        kinds[id] = is_copy ? WorkKind::copy : kind_of_kernel(rank.name(event), site.role);
        is_float64_[id] = is_float64_kernel(rank.name(event), site);
      }
      SpanIndex op = rank.launches[at].op;
      if (op != no_span && rank.site(rank.events.spans[op]).kind != Kind::op) op = no_span;
      tasks.push_back({event.duration_ns, op, at, *kinds[id]});
    }
  }
}

// The operator may tell what the kernel's name does not.
void DeviceWork::ask_operators() {
  std::vector<std::optional<WorkKind>> kinds(rank.catalog.site_count());
  for (Task& task : tasks) {
    if (task.kind != WorkKind::other || task.op == no_span) continue;
    const trace::Span& span = rank.events.spans[task.op];
    std::optional<WorkKind>& kind = kinds[static_cast<std::size_t>(span.site)];
    if (!kind) kind = kind_of_operator(rank.name(span), rank.site(span).role);
    task.kind = *kind;
  }
}

void DeviceWork::add_operators() {
  struct Meaning {
    WorkKind kind;
    bool is_known;
    bool may_work;
  };
  std::vector<std::optional<Meaning>> meanings(rank.catalog.text_count());  // By name.
  const WrapperHooks hooks{rank};
  std::int64_t busy_until_ns = start_of_time_ns;
  for (const Interval& time : rank.steady.parts()) {
    for (const SpanIndex index : rank.spans_in(time)) {
      const trace::Span& span = rank.events.spans[index];
      const trace::Site& site = rank.site(span);
      if (site.kind != Kind::op || span.start_ns < busy_until_ns || !rank.is_in_loop(span))
        continue;
      std::optional<Meaning>& meaning = meanings[static_cast<std::size_t>(site.name)];
      if (!meaning) {
        const std::string_view name = rank.name(span);
        const WorkKind kind = kind_of_operator(name, site.role);
        meaning = {kind, kind != WorkKind::other || slow_work_of(name) != SlowWork::none,
                   is_builtin_operator(name) && site.role != Role::view};
      }
      // An unknown operator that mostly calls others is looked into, and a brief one is
      // bookkeeping.
      constexpr std::int64_t bookkeeping_ns = 50'000;
      const std::int64_t own_ns = rank.nesting.self_ns[index];
      if (!meaning->is_known &&
          (!meaning->may_work || own_ns < bookkeeping_ns || 2 * own_ns < span.duration_ns)) {
        continue;
      }
      tasks.push_back({hooks.own_ns(index), index, no_gpu_event, meaning->kind});
      busy_until_ns = span.end_ns();
    }
  }
}

SpanIndex DeviceWork::issuer(const Task& task) const {
  return task.op != no_span ? task.op : issuer_of(rank, task.kernel);
}

std::string_view DeviceWork::operator_name(const Task& task) const {
  return task.op == no_span ? std::string_view{} : rank.name(rank.events.spans[task.op]);
}

SpanIndex DeviceWork::called_by(const Task& task, bool (*test)(std::string_view)) const {
  return rank.enclosing(issuer(task),
                        [&](const trace::Span& span) { return test(rank.name(span)); });
}

trace::ArgumentsId DeviceWork::arguments(const Task& task) const {
  if (task.op == no_span) return {};
  const SpanIndex costed = costed_operator(rank, task.op);
  return rank.events.spans[costed == no_span ? task.op : costed].arguments;
}

bool DeviceWork::is_float64(const Task& task) const {
  if (is_on_gpu && is_float64_[static_cast<std::size_t>(rank.events.gpu[task.kernel].site)])
    return true;
  return task.op != no_span &&
         has_float64_tensor(rank.catalog, rank.events.spans[task.op].arguments);
}

void DeviceWork::scale(const Task& task, double keeps, Edit& edit) const {
  if (is_on_gpu) {
    edit.scale_gpu(task.kernel, keeps);
  } else {
    edit.scale_host(interval_of(rank.events.spans[task.op]), keeps);
  }
}

double DeviceWork::share_of_steps(double ns) const {
  return ns / static_cast<double>(std::max<std::int64_t>(rank.paced.total_ns(), 1));
}

}  // namespace stepscope::analyzer
