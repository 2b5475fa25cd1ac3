// The JSON report. Programs rely on its fields, so they are only ever added to.
#include <algorithm>

#include "analyzer/metrics/compiles.h"
#include "analyzer/metrics/steps/overhead.h"
#include "exporters/exporters.h"
#include "exporters/json/communication.h"
#include "exporters/json/crash.h"
#include "exporters/json/document.h"
#include "exporters/json/explained_steps.h"
#include "exporters/json/gpu.h"
#include "exporters/json/hang.h"
#include "exporters/json/host.h"
#include "exporters/json/memory.h"
#include "exporters/json/owners.h"
#include "exporters/json/processes.h"
#include "exporters/json/steps.h"

namespace stepscope::exporters {
namespace {

constexpr int schema_version = 1;

Json issue_json(const trace::HealthIssue& issue) {
  const trace::CauseFacts& facts = trace::facts_of(issue.cause);
  Json affects = Json::array();
  for (std::size_t at = 0; at < trace::count_of<trace::EvidenceKind>; ++at) {
    const auto kind = static_cast<trace::EvidenceKind>(at);
    if (facts.affects.overlaps(kind)) affects.push_back(trace::name_of(kind));
  }
  return {{"code", trace::name_of(facts.code)},
          {"count", issue.count},
          {"message", issue.message},
          {"cause", facts.name},
          {"severity", trace::name_of(facts.severity)},
          {"affects", affects},
          {"ranks", issue.ranks}};
}

Json health_json(const trace::Health& health) {
  Json json = {{"complete", health.is_complete()}, {"issues", array_of(health.issues, issue_json)}};
  if (const trace::ReadCoverage& read = health.coverage; read.unread_steps > 0) {
    json["sample"] = {{"steps", read.steps},
                      {"steps_with_detail", read.steps_with_detail},
                      {"unread_steps", read.unread_steps}};
  }
  return json;
}

Json parts_json(const analyzer::ByPart<std::int64_t>& ns) {
  Json parts = Json::object();
  for (const analyzer::Part part : analyzer::all_parts)
    parts[std::string{trace::name_of(part)} + "_ns"] = ns[part];
  return parts;
}

Json typical_step_json(const analyzer::TypicalStep& step) {
  const auto work_json = [](const analyzer::TypicalStep::Work& work) {
    return Json{{"in", trace::name_of(work.in)},
                {"name", work.name},
                {"location", or_null(work.location)},
                {"time_ns", work.ns},
                {"calls", work.calls},
                {"shapes_digest", or_null(work.shapes_digest)}};
  };
  return {{"kernels", or_null(step.kernels)},
          {"allocations", or_null(step.allocations)},
          {"batch", or_null(step.batch)},
          {"work", array_of(step.work, work_json)}};
}

Json path_entry_json(const analyzer::CriticalPath::Entry& entry) {
  return {
      {"name", entry.name}, {"on", entry.is_on_gpu ? "gpu" : "host"}, {"total_ns", entry.total_ns}};
}

Json path_json(const analyzer::RankReport& rank) {
  const analyzer::CriticalPath& path = rank.critical_path;
  return {{"total_ns", path.total_ns()},
          {"replayed_ns", rank.replayed_ns},
          {"profiler_ns", or_null(rank.profiler_ns)},
          {"job_share_ns", rank.job_path_ns},
          {"host_ns", path.host_ns},
          {"gpu_ns", path.gpu_ns},
          {"communication_ns", path.communication_ns},
          {"loader_ns", path.loader_ns},
          {"latency_ns", path.latency_ns},
          {"entries", array_of(path.entries, path_entry_json)}};
}

Json answers_json(const analyzer::RankReport& rank) {
  return array_of(rank.answers, [&](const analyzer::Answer& answer) {
    return Json{{"question", answer.question},
                {"matches", answer.matches},
                {"saving_ns", answer.saving_ns},
                {"saving_ns_per_step",
                 rank.steady_steps > 0 ? Json(answer.saving_ns / rank.steady_steps) : Json{}}};
  });
}

Json step_source_json(const trace::StepSource& source) {
  return {{"name", source.name}, {"count", source.count}};
}

Json kernel_json(const analyzer::NamedTotal& total) {
  return {{"name", total.name}, {"count", total.count}, {"total_ns", total.total_ns}};
}

Json operator_json(const analyzer::NamedTotal& total) {
  Json op = kernel_json(total);
  op["self_ns"] = total.self_ns;
  return op;
}

Json device_json(const analyzer::DeviceUse& device) {
  return {{"id", device.id},
          {"name", or_null(device.name)},
          {"span_ns", device.span_ns},
          {"uncaptured_ns", device.uncaptured_ns},
          {"busy_ns", device.busy_ns},
          {"communication_ns", device.communication_ns},
          {"exposed_communication_ns", device.exposed_communication_ns}};
}

Json reason_json(const analyzer::RecompileReason& reason) {
  return {{"kind", trace::name_of(reason.kind)}, {"text", reason.text}, {"count", reason.count}};
}

Json obstacle_json(const analyzer::Obstacle& obstacle) {
  return {{"kind", trace::name_of(obstacle.action)},
          {"text", obstacle.text},
          {"count", obstacle.count}};
}

Json compile_json(const analyzer::CompiledFunction& compiled) {
  return {{"function", compiled.function},
          {"location", or_null(compiled.location)},
          {"recompiles", or_null(analyzer::if_told(compiled.recompiles))},
          {"limit_hit", compiled.limit_hit},
          {"graph_breaks", or_null(analyzer::if_told(compiled.graph_breaks))},
          {"total_ns", or_null(analyzer::if_told(compiled.total_ns))},
          {"reasons", array_of(compiled.reasons, reason_json)},
          {"obstacles", array_of(compiled.obstacles, obstacle_json)},
          {"eager_fallbacks", compiled.eager_fallbacks}};
}

Json overhead_json(const std::optional<analyzer::Overhead>& overhead) {
  if (!overhead) return nullptr;
  return {{"share", overhead->share},
          {"detail_ns_per_step", overhead->detail_ns},
          {"measured", overhead->is_measured},
          {"share_in_step_times", overhead->share_in_step_times}};
}

// All but the steps.
Json rank_json(const analyzer::RankReport& rank) {
  const auto& times = rank.step_times;
  return {{"rank", rank.rank},
          {"median_step_ns", times ? Json(times->median_ns) : Json{}},
          {"p95_step_ns", times ? Json(times->p95_ns) : Json{}},
          {"overhead", overhead_json(analyzer::overhead_of(rank))},
          {"processes", array_of(rank.processes, process_json)},
          {"steps", Json::array()},
          {"unread_steps", std::ranges::count_if(rank.steps, &trace::Step::is_unread)},
          {"steady_steps", rank.steady_steps},
          {"parts", parts_json(rank.parts.steady_ns)},
          {"wall_time", wall_time_json(rank.host.wall_time)},
          {"typical_step", typical_step_json(rank.typical_step)},
          {"explained_steps", array_of(rank.explained_steps, explained_step_json)},
          {"critical_path", path_json(rank)},
          {"communication", communication_json(rank.communication)},
          {"what_if", answers_json(rank)},
          {"step_sources", array_of(rank.step_sources, step_source_json)},
          {"ops", array_of(rank.ops, operator_json)},
          {"kernels", array_of(rank.kernels, kernel_json)},
          {"gpu_calls", array_of(rank.gpu_calls, operator_json)},
          {"phases", phases_json(rank.owners)},
          {"modules", modules_json(rank.owners)},
          {"lines", lines_json(rank.owners)},
          {"python", python_json(rank.host.python)},
          {"machine", array_of(rank.host.machine, machine_figure_json)},
          {"settings", array_of(rank.host.settings, setting_json)},
          {"devices", array_of(rank.devices, device_json)},
          {"memory", memory_json(rank)},
          {"streams", array_of(rank.streams, stream_json)},
          {"roofline", roofline_json(rank.roofline)},
          {"compiles", array_of(rank.compiles, compile_json)}};
}

Json place_json(const analyzer::Place& place) {
  return {{"location", or_null(place.location)}, {"weight", place.weight}};
}

Json range_json(const std::optional<analyzer::Doubt>& doubt) {
  return doubt ? Json{{"least", doubt->least}, {"most", doubt->most}} : Json{};
}

Json finding_json(const analyzer::Finding& finding) {
  Json evidence = Json::object();
  for (const auto& [key, value] : finding.evidence) {
    evidence[key] = std::visit([](const auto& each) { return Json(each); }, value);
  }
  return {{"rule", finding.rule},
          {"rank", finding.rank},
          {"title", finding.title},
          {"summary", finding.summary},
          {"location", or_null(finding.location)},
          {"places", array_of(finding.places, place_json)},
          {"fix", finding.fix},
          {"assumption", or_null(finding.assumption)},
          {"evidence", evidence},
          {"observed_ns", or_null(finding.observed_ns)},
          {"saving_ns_per_step", or_null(finding.saving_ns_per_step)},
          {"saving_alone_ns_per_step", or_null(finding.saving_alone_ns_per_step)},
          {"saving_ns", or_null(finding.saving_ns)},
          {"saving_range", range_json(finding.doubt)},
          {"saving_bytes", or_null(finding.saving_bytes)}};
}

Json plan_json(const analyzer::Plan& plan) {
  const auto stage_json = [](const analyzer::Plan::Stage& stage) {
    return Json{{"rules", stage.rules},
                {"saving_ns_per_step", stage.saving_ns},
                {"step_ns", stage.step_ns}};
  };
  return {{"has_steps", plan.has_steps},
          {"step_ns", plan.step_ns},
          {"saving_ns_per_step", plan.saving_ns()},
          {"stages", array_of(plan.stages, stage_json)}};
}

// All but the ranks.
Json report_json(const analyzer::Report& report) {
  constexpr std::array status_names{"clean", "not-checked", "finding"};
  Json rules = Json::object();
  Json not_checked = Json::object();
  for (const analyzer::RuleStatus& rule : report.rules) {
    rules[rule.rule] = status_names.at(static_cast<std::size_t>(rule.status));
    if (rule.status == analyzer::Status::not_checked) not_checked[rule.rule] = rule.how_to_check;
  }
  const analyzer::Totals& totals = report.totals;
  return {{"schema", schema_version},
          {"health", health_json(report.health)},
          {"totals",
           {{"kernels", totals.kernels},
            {"memcpys", totals.memcpys},
            {"memsets", totals.memsets},
            {"kernel_ns", totals.kernel_ns},
            {"recompiles", totals.recompiles}}},
          {"crash", crash_json(report.crash.get())},
          {"job", job_json(report.job)},
          {"hang", hang_json(report.hang.get())},
          {"ranks", Json::array()},
          {"plan", plan_json(report.plan)},
          {"findings", array_of(report.findings, finding_json)},
          {"rules", rules},
          {"not_checked", not_checked}};
}

// Writes an object that lies `depth` levels deep, with what `fill` writes in its empty array `key`.
void write_filled(const Json& object, std::size_t depth, std::string_view key, Output& out,
                  const std::function<void()>& fill) {
  const std::string line_break = '\n' + std::string(depth, ' ');
  const auto write_indented = [&](std::string_view text) {
    for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
      out << text.substr(0, end) << line_break;
      text.remove_prefix(end + 1);
    }
    out << text;
  };
  const std::string text = serialize(object, 1);
  // No string holds a line break, so this is only found as the key.
  const std::string opening = "\n \"" + std::string{key} + "\": [";
  const std::size_t gap = text.find(opening) + opening.size();
  write_indented(std::string_view{text}.substr(0, gap));
  fill();
  out << line_break << " ";
  write_indented(std::string_view{text}.substr(gap));
}

}  // namespace

void write_json(const analyzer::Report& report,
                const std::function<void(std::string_view)>& write) {
  Output out{write, Output::Encoding::plain};
  write_filled(report_json(report), 0, "ranks", out, [&] {
    for (const analyzer::RankReport& rank : report.ranks) {
      out << (&rank == report.ranks.data() ? "\n  " : ",\n  ");
      write_filled(rank_json(rank), 2, "steps", out, [&] { write_steps_json(rank, "    ", out); });
    }
  });
  out << "\n";
  out.finish();
}

}  // namespace stepscope::exporters
