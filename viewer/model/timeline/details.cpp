#include "viewer/model/timeline/details.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "analyzer/link/gpu/gpu_presence.h"
#include "analyzer/link/operator_costs.h"
#include "analyzer/units.h"
#include "outline/outline.h"
#include "outline/printable.h"
#include "trace/model/step_group.h"
#include "viewer/model/time_view.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_duration;
using analyzer::no_span;
using analyzer::SpanIndex;

constexpr std::size_t longest_value = 4000;

class Describer {
 public:
  Describer(const Document& document, const EventRef& event)
      : document_{document},
        event_{event},
        view_{document.ranks[event.rank]},
        rank_{view_.linked},
        catalog_{document.model.catalog} {}

  Details describe() && {
    details_.title = document_.label_of(event_);
    const Interval time = document_.time_of(event_);
    add("Duration", format_duration(time.duration_ns()));
    add("Start", format_instant(time.start_ns));
    if (document_.ranks.size() > 1) add("Rank", std::to_string(rank_.events.rank));
    view_.with_events(event_.type, [this](const auto& events) { add(events[event_.index]); });
    return std::move(details_);
  }

 private:
  void add(std::string_view label, std::string_view value) {
    if (value.empty()) return;
    std::string lines;
    for (const auto line : value.substr(0, longest_value) | std::views::split('\n'))
      lines += outline::printable({line.begin(), line.end()}) + '\n';
    lines.pop_back();
    details_.facts.push_back(
        {std::string{label}, value.size() > longest_value ? lines + "…" : lines});
  }

  void link(std::string_view label, EventType type, std::uint32_t index) {
    static_assert(no_span == analyzer::no_gpu_event);
    if (index != no_span)
      details_.links.push_back({std::string{label}, {event_.rank, type, index}});
  }

  void add(const trace::Span& span) {
    add_site(span.site, span.start_ns);
    const trace::Kind kind = rank_.site(span).kind;
    if (kind != trace::Kind::frame && kind != trace::Kind::module)
      add("Self", format_duration(rank_.nesting.self_ns[event_.index]));
    const std::vector<analyzer::GpuIndex> work = rank_.work_launched_by(event_.index);
    if (!work.empty()) {
      add("On the GPU", fmt::format("{} in {}", format_duration(duration_of(work)),
                                    analyzer::format_count(std::ssize(work), "event")));
      link("Its GPU work", EventType::gpu, work.front());
    }
    add_operator(event_.index);
    add("Arguments", catalog_[catalog_[span.arguments].extra]);
    add("Stack", catalog_[catalog_[span.arguments].stack]);
    link("Parent", EventType::span, rank_.nesting.parent[event_.index]);
    link("Forward operator", EventType::span, rank_.attribution.forward[event_.index]);
  }

  void add(const trace::GpuEvent& work) {
    const analyzer::Launch& launch = rank_.launches[event_.index];
    add_site(work.site, launch.issued_ns);
    add("Precision", trace::name_of(rank_.site(work).precision));
    if (launch.call != no_span && work.start_ns >= launch.issued_ns)
      add("Launched", format_duration(work.start_ns - launch.issued_ns) + " earlier");
    if (launch.op != no_span) {
      add("Operator", rank_.name(rank_.events.spans[launch.op]));
      add_operator(launch.op);
    }
    if (std::ranges::binary_search(rank_.streams.impossible, event_.index))
      add("Warning", "This time cannot be true: it covers later work on its stream.");
    add("Arguments", catalog_[catalog_[work.arguments].extra]);
    if (rank_.name(work) != details_.title) add("Full name", rank_.name(work));
    link("Its operator", EventType::span, launch.op);
    link("Its launch", EventType::span, launch.call);
  }

  void add(const trace::Step& step) {
    if (step.inferred)
      add("Source", trace::is_estimated(step) ? "Estimated from a group of steps"
                                              : "Inferred from what repeats");
    const std::int64_t peak_bytes = view_.report->steps[event_.index].peak_bytes;
    if (peak_bytes != trace::absent) add("Peak memory", analyzer::format_bytes(peak_bytes));
    const std::int64_t cost_ns = rank_.step_facts[event_.index].cost_ns();
    if (cost_ns != step.duration_ns) add("At the GPU's pace", format_duration(cost_ns));
    if (!step.has_detail) {
      for (const auto& [label, ns] : {std::pair{"Collecting garbage", step.garbage_collection_ns},
                                      std::pair{"Checkpoints", step.checkpoint_ns},
                                      std::pair{"Evaluation", step.evaluation_ns}}) {
        if (ns > 0) add(label, format_duration(ns));
      }
      add("Detail", step.is_unread ? "Zoom in to read it" : "Only its summary was kept");
      return;
    }
    for (const analyzer::Part part : analyzer::all_parts) {
      const std::int64_t ns = view_.report->parts.by_step[event_.index][part];
      if (ns == 0) continue;
      add(outline::words_for(part),
          fmt::format("{} ({})", format_duration(ns),
                      analyzer::format_share(analyzer::share_of(ns, cost_ns))));
    }
  }

  void add(const trace::Compile& compile) {
    add_step(compile.start_ns);
    add("Source line", catalog_[compile.location]);
    if (compile.variant != trace::absent) add("Variant", std::to_string(compile.variant));
    add("Cause", catalog_[compile.reason]);
    add("Failed guard", catalog_[compile.guard]);
    add("Old value", catalog_[compile.old_value]);
    add("New value", catalog_[compile.new_value]);
  }

  void add(const analyzer::StackBar& bar) {
    add_step(bar.start_ns);
    const trace::Thread& thread = catalog_.threads[bar.thread];
    add("Thread", thread.pid == trace::absent
                      ? thread_name(thread)
                      : fmt::format("{}, of process {}", thread_name(thread), thread.pid));
    if (bar.is_state()) add("State", analyzer::words_for(bar.state));
    add("Source", bar.is_folded ? "Old samples, added up: its length is right, but not its place"
                                : "Samples, so its ends are known to about one period");
    std::string stack;
    for (analyzer::StackIndex at = bar.frame;
         at != analyzer::no_stack && stack.size() <= longest_value;
         at = rank_.stacks.frames[at].caller) {
      stack += fmt::format("{}{}  {}", stack.empty() ? "" : "\n", rank_.stacks.frames[at].function,
                           rank_.stacks.place_of(at));
    }
    add("Source line", rank_.stacks.user_location(bar.frame));
    add("Stack", stack);
  }

  void add_step(std::int64_t time_ns) {
    if (const auto step = view_.step_at(time_ns))
      add("Step", std::to_string(rank_.steps[*step].number));
  }

  void add_site(trace::SiteId id, std::int64_t issued_ns) {
    const trace::Site& site = catalog_[id];
    const std::string_view role = trace::name_of(site.role);
    add("Kind", fmt::format("{}{}{}", trace::name_of(site.kind), role.empty() ? "" : ", ", role));
    add_step(issued_ns);
  }

  void add_operator(SpanIndex op) {
    const trace::Arguments& arguments = catalog_[rank_.events.spans[op].arguments];
    const analyzer::Owner owner = rank_.attribution.of(op);
    add("Shapes", catalog_[arguments.shapes]);
    add("Dtypes", catalog_[arguments.dtypes]);
    add("Module", rank_.attribution.modules[owner.module].path);
    add("Source line", rank_.user_location(op));
    if (owner.phase != analyzer::Phase::other) add("Phase", trace::name_of(owner.phase));
    if (const SpanIndex costed = costed_operator(rank_, op); costed != no_span) add_rates(costed);
  }

  std::int64_t duration_of(std::span<const analyzer::GpuIndex> work) const {
    std::int64_t sum_ns = 0;
    for (const analyzer::GpuIndex at : work) sum_ns += rank_.events.gpu[at].duration_ns;
    return sum_ns;
  }

  void add_rates(SpanIndex op) {
    const trace::Span& span = rank_.events.spans[op];
    const std::vector<analyzer::GpuIndex> work = rank_.work_launched_by(op);
    const bool is_on_host = !rank_.has_gpu_work() && !may_use_gpu(rank_);
    const auto seconds =
        static_cast<double>(is_on_host ? span.duration_ns : duration_of(work)) / 1e9;
    if (seconds == 0) return;
    const auto rate = [&](std::int64_t amount, std::string_view unit, std::optional<double> peak) {
      if (amount <= 0) return std::string{};
      const double per_s = static_cast<double>(amount) / seconds;
      const std::string text = analyzer::format_rate(per_s, unit);
      return peak ? fmt::format("{} ({} of the peak)", text, analyzer::format_share(per_s / *peak))
                  : text;
    };
    const trace::Arguments& cost = catalog_[span.arguments];
    add("Achieved rate", rate(cost.flops, "FLOP/s", peak_flops_of(work)));
    add("Bandwidth", rate(cost.bytes, "B/s", view_.report->roofline.peak_bytes_per_s));
  }

  std::optional<double> peak_flops_of(std::span<const analyzer::GpuIndex> work) const {
    for (const analyzer::GpuIndex at : work) {
      for (const auto& [precision, flops_per_s] : view_.report->roofline.ceilings) {
        if (precision == rank_.site(rank_.events.gpu[at]).precision) return flops_per_s;
      }
    }
    return std::nullopt;
  }

  const Document& document_;
  EventRef event_;
  const RankView& view_;
  const analyzer::LinkedRank& rank_;
  const trace::Catalog& catalog_;
  Details details_;
};

}  // namespace

std::string Details::as_text() const {
  std::string text = title + '\n';
  for (const auto& [label, value] : facts) text += fmt::format("{}: {}\n", label, value);
  return text;
}

Details details_of(const Document& document, const EventRef& event) {
  return Describer{document, event}.describe();
}

}  // namespace stepscope::viewer
