#include "exporters/json/report_reader.h"

#include <simdjson.h>

#include <algorithm>

#include "analyzer/ending/crash.h"
#include "base/error.h"

namespace stepscope::exporters {
namespace {

// Nearly every name here is a part of the report.
using namespace analyzer;
using Value = simdjson::simdjson_result<simdjson::dom::element>;
using simdjson::dom::array;
using simdjson::dom::object;

constexpr std::int64_t known_schema = 1;
// So that no sum of a file's numbers can overflow.
constexpr std::int64_t largest_number = std::int64_t{1} << 50;

std::int64_t number(const Value& value) {
  return std::clamp(value.get_int64().value(), -largest_number, largest_number);
}

std::optional<std::int64_t> number_or_null(const Value& value) {
  return value.is_null() ? std::nullopt : std::optional{number(value)};
}

std::string text(const Value& value) {
  return value.is_null() ? "" : std::string{value.get_string().value()};
}

auto list(const Value& value, auto read) {
  std::vector<decltype(read(simdjson::dom::element{}))> rows;
  for (const simdjson::dom::element row : array{value}) rows.push_back(read(row));
  return rows;
}

TypicalStep::Work read_work(simdjson::dom::element work) {
  return {.in = trace::from_name<Difference::In>(text(work["in"])).value_or(Difference::In::host),
          .name = text(work["name"]),
          .location = text(work["location"]),
          .ns = number(work["time_ns"]),
          .calls = work["calls"].get_double().value(),
          .shapes_digest = text(work["shapes_digest"])};
}

ModuleTime read_module(simdjson::dom::element module) {
  return {.path = text(module["path"]),
          .own = {number(module["own"]["host_ns"]),
                  number_or_null(module["own"]["gpu_ns"]).value_or(0)}};
}

MemoryUse read_memory(simdjson::dom::element memory) {
  MemoryUse use{.device = text(memory["device"]),
                .has_categories = !memory["categories"].is_null(),
                .peak = {.total_bytes = number(memory["peak_bytes"])}};
  for (const auto [name, bytes] : object{memory["at_peak"]}) {
    if (const auto category = trace::from_name<trace::Category>(name))
      use.peak.bytes.at(static_cast<std::size_t>(*category)) =
          number(simdjson::dom::element{bytes});
  }
  return use;
}

CompiledFunction read_compile(simdjson::dom::element compiled) {
  return {.function = text(compiled["function"]),
          .location = text(compiled["location"]),
          .recompiles = number_or_null(compiled["recompiles"]).value_or(trace::absent)};
}

RankReport read_rank(simdjson::dom::element json) {
  const Value typical = json["typical_step"];
  RankReport rank{
      .rank = number(json["rank"]),
      .steady_steps = number(json["steady_steps"]),
      .typical_step = {.work = list(typical["work"], read_work),
                       .kernels = number_or_null(typical["kernels"]),
                       .allocations = number_or_null(typical["allocations"]),
                       .batch = number_or_null(typical["batch"])},
      .owners = {.modules = list(json["modules"], read_module)},
      .devices = list(json["devices"],
                      [](auto device) { return DeviceUse{.name = text(device["name"])}; }),
      .memory = list(json["memory"], read_memory),
      .compiles = list(json["compiles"], read_compile)};
  if (const auto median_ns = number_or_null(json["median_step_ns"]))
    rank.step_times = {.median_ns = *median_ns};
  for (const simdjson::dom::element step : array{json["steps"]}) {
    if (const auto cost_ns = number_or_null(step["cost_ns"]))
      rank.step_costs_ns.push_back(*cost_ns);
    // Version 0.1.0 wrote neither of these.
    bool lacks_gpu_records = false;
    if (step["lacks_gpu_records"].get(lacks_gpu_records) != simdjson::SUCCESS) continue;
    StepFacts& facts = rank.step_facts.emplace_back();
    if (lacks_gpu_records && !step["gpu_done_ns"].is_int64())
      facts.detail = StepDetail::no_gpu_records;
    if (!step["has_detail"].get_bool().value())
      facts.detail = step["had_detail"].is_bool() ? StepDetail::unread : StepDetail::summary;
    rank.warmup_steps += step["warmup"].get_bool().value() ? 1 : 0;
  }
  // An older report may lack these.
  if (const Value ns = json["critical_path"]["profiler_ns"]; ns.is_int64())
    rank.profiler_ns = number(ns);
  for (const Part part : all_parts) {
    // An older report has fewer parts.
    const Value ns = json["parts"][std::string{trace::name_of(part)} + "_ns"];
    if (ns.error() != simdjson::NO_SUCH_FIELD || part == Part::other_host)
      rank.parts.steady_ns[part] = number(ns);
  }
  return rank;
}

Place read_place(simdjson::dom::element place) {
  return {text(place["location"]), place["weight"].get_double().value()};
}

Finding read_finding(simdjson::dom::element finding) {
  const Value places = finding["places"];  // Version 0.1.0 did not write them.
  return {.rule = text(finding["rule"]),
          .rank = number(finding["rank"]),
          .title = text(finding["title"]),
          .summary = text(finding["summary"]),
          .location = text(finding["location"]),
          .fix = text(finding["fix"]),
          .places = places.error() ? std::vector<Place>{} : list(places, read_place)};
}

trace::HealthIssue read_issue(simdjson::dom::element issue) {
  // A code of a later version may mean a loss.
  const auto code =
      trace::from_name<trace::HealthCode>(text(issue["code"])).value_or(trace::HealthCode::dropped);
  const std::string message = text(issue["message"]);
  std::string_view cause;
  if (issue["cause"].get(cause) != simdjson::SUCCESS) cause = {};
  return {trace::cause_of(code, message, cause), number(issue["count"]), message};
}

Health read_health(simdjson::dom::element json) {
  Health health{list(json["issues"], read_issue)};
  if (simdjson::dom::element sample; json["sample"].get(sample) == simdjson::SUCCESS) {
    health.coverage = {.steps = number(sample["steps"]),
                       .steps_with_detail = number(sample["steps_with_detail"]),
                       .unread_steps = number(sample["unread_steps"])};
  }
  return health;
}

Report read_report(simdjson::dom::element json) {
  Report report{.health = read_health(json["health"]),
                .totals = {.recompiles = number(json["totals"]["recompiles"])},
                .job = {.world_size = number_or_null(json["job"]["world_size"])},
                .ranks = list(json["ranks"], read_rank),
                .findings = list(json["findings"], read_finding)};
  if (std::string_view summary; json["crash"]["summary"].get(summary) == simdjson::SUCCESS)
    report.crash = std::make_shared<const Crash>(Crash{.summary = std::string{summary}});
  for (const auto [name, status] : object{json["rules"]}) {
    const std::string_view word = status.get_string().value();
    RuleStatus& rule = report.rules.emplace_back(std::string{name}, Status::not_checked);
    if (word == "clean") {
      rule.status = Status::clean;
    } else if (word == "finding") {
      rule.status = Status::finding;
    } else {
      rule.how_to_check = text(json["not_checked"][name]);
    }
  }
  return report;
}

}  // namespace

bool is_saved_report(std::string_view head) {
  std::string opening{head.substr(0, 256)};
  std::erase_if(opening, [](char each) {
    return each == ' ' || each == '\t' || each == '\r' || each == '\n';
  });
  return opening.starts_with(R"({"schema":)") || opening.starts_with(R"({"crash":)") ||
         opening.starts_with(R"({"findings":)");
}

Report read_saved_report(const std::string& text, const std::filesystem::path& path) try {
  simdjson::dom::parser parser;
  const simdjson::dom::element json = parser.parse(text).value();
  if (const std::int64_t schema = number(json["schema"]); schema != known_schema)
    throw Error{path, "this report has schema " + std::to_string(schema) +
                          ", which needs a newer stepscope"};
  return read_report(json);
} catch (const simdjson::simdjson_error&) {
  throw Error{path, "this is not a whole report of `stepscope report --json`; save it again"};
}

}  // namespace stepscope::exporters
