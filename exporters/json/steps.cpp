#include "exporters/json/steps.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "exporters/json/document.h"

namespace stepscope::exporters {
namespace {

// One of the program's counters, from the step that is being written on.
struct CounterCursor {
  std::string key;
  std::span<const analyzer::StepCounter::Value> values;
};

// With a point or an exponent, so that a reader gives all values of a counter one type.
void write_real(double value, Output& out) {
  if (!std::isfinite(value)) {
    out << "null";
    return;
  }
  std::array<char, 32> text{};
  const std::string_view digits{text.data(), fmt::format_to(text.data(), FMT_COMPILE("{}"), value)};
  const auto marks_real = [](char each) { return each == '.' || each == 'e'; };
  out << digits << (std::ranges::any_of(digits, marks_real) ? "" : ".0");
}

void write_counters(std::span<CounterCursor> counters, std::size_t step, Output& out) {
  std::string_view separator;
  for (auto& [key, values] : counters) {
    if (values.empty() || values.front().step != step) continue;
    out << std::exchange(separator, ",") << key;
    write_real(values.front().value, out);
    values = values.subspan(1);
  }
}

void write_parts(const analyzer::ByPart<std::int64_t>& ns, Output& out) {
  std::string_view opening = "{\"";
  for (const analyzer::Part part : analyzer::all_parts)
    out << std::exchange(opening, ",\"") << trace::name_of(part) << "_ns\":" << ns[part];
  out << "}";
}

void write_step(const analyzer::RankReport& rank, std::size_t index,
                std::span<CounterCursor> counters, Output& out) {
  const auto known = [&](std::string_view key, std::int64_t amount) {
    out << key;
    if (amount == trace::absent) {
      out << "null";
    } else {
      out << amount;
    }
  };
  const auto flag = [&](std::string_view key, bool is_set) {
    out << key << (is_set ? std::string_view{"true"} : std::string_view{"false"});
  };
  const trace::Step& step = rank.steps[index];
  const analyzer::StepFacts& facts = rank.step_facts[index];
  const bool is_timed =
      index >= rank.warmup_steps && index - rank.warmup_steps < rank.step_costs_ns.size();
  out << R"({"number":)" << step.number << R"(,"start_ns":)" << step.start_ns
      << R"(,"duration_ns":)" << step.duration_ns;
  known(R"(,"cost_ns":)", is_timed ? rank.step_costs_ns[index - rank.warmup_steps] : trace::absent);
  known(R"(,"gpu_done_ns":)", step.gpu_done_ns);
  known(R"(,"loader_wait_ns":)", step.loader_wait_ns);
  known(R"(,"compile_ns":)", step.compile_ns);
  known(R"(,"garbage_collection_ns":)", step.garbage_collection_ns);
  known(R"(,"checkpoint_ns":)", step.checkpoint_ns);
  known(R"(,"evaluation_ns":)", step.evaluation_ns);
  known(R"(,"peak_bytes":)", step.peak_bytes);
  out << R"(,"counters":{)";
  write_counters(counters, index, out);
  flag(R"(},"has_detail":)", step.has_stored_detail());
  if (facts.detail == analyzer::StepDetail::unread && !step.has_stored_detail())
    flag(R"(,"had_detail":)", true);
  flag(R"(,"warmup":)", index < rank.warmup_steps);
  flag(R"(,"inferred":)", step.inferred);
  flag(R"(,"lacks_gpu_records":)", facts.detail == analyzer::StepDetail::no_gpu_records);
  flag(R"(,"has_rollout":)", facts.has_rollout);
  out << R"(,"parts":)";
  if (step.has_detail) {
    write_parts(rank.parts.by_step[index], out);
  } else {
    out << "null";
  }
  out << "}";
}

}  // namespace

void write_steps_json(const analyzer::RankReport& rank, std::string_view indent, Output& out) {
  std::vector<CounterCursor> counters;
  counters.reserve(rank.counters.size());
  for (const auto& [name, values] : rank.counters)
    counters.push_back({serialize(Json(name)) + ':', values});
  for (std::size_t index = 0; index < rank.steps.size(); ++index) {
    out << (index == 0 ? "\n" : ",\n") << indent;
    write_step(rank, index, counters, out);
  }
}

}  // namespace stepscope::exporters
