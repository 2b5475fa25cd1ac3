#include "trace/model/process_facts.h"

#include <algorithm>

#include "base/parse_number.h"
#include "base/text.h"
#include "trace/model/catalog.h"
#include "trace/model/ending.h"

namespace stepscope::trace {
namespace {

constexpr const char* start_key = "process_start_ns";
constexpr const char* end_key = "process_end_ns";
constexpr const char* first_step_key = "first_step_ns";
// A year and more, and still safe to add up.
constexpr std::int64_t longest_life_ns = std::int64_t{1} << 56;

std::optional<std::int64_t> time_at(const Source& source, const char* key) {
  const auto entry = source.metadata.find(key);
  if (entry == source.metadata.end()) return std::nullopt;
  const auto time_ns = parse_number<std::int64_t>(entry->second);
  return time_ns > -longest_life_ns && time_ns < longest_life_ns ? time_ns : std::nullopt;
}

std::optional<ProcessFacts::Life> life_of(const Source& source) {
  const std::int64_t start_ns = time_at(source, start_key).value_or(0);
  const auto end_ns = time_at(source, end_key);
  if (end_ns < start_ns) return std::nullopt;
  ProcessFacts::Life life{.duration_ns = *end_ns - start_ns};
  if (const auto step_ns = time_at(source, first_step_key); step_ns >= start_ns)
    life.before_steps_ns = *step_ns - start_ns;
  return life;
}

// A collector tells of a part that is off through stepscope_report_omission, and so in words.
bool watches(const Source& source, std::string_view subject) {
  const std::string words = "stopped recording " + std::string{subject} + ',';
  return source.metadata.contains("records_pauses") &&
         std::ranges::none_of(source.health, [&](const HealthIssue& issue) {
           return contains(issue.message, words);
         });
}

void interpret(const ProcessSetting& setting, ProcessFacts& facts) {
  const auto& [name, value, location] = setting;
  const auto number = parse_number<std::int32_t>(value);
  if (name == "num_threads" && number) facts.threads = {*number, location};
  if (name == "num_workers" && number) facts.loader_workers.push_back({*number, location});
  if (name == "anomaly_mode" && value == "on") facts.anomaly_mode = setting;
  if (name == "CUDA_LAUNCH_BLOCKING" && number > 0) facts.launch_blocking = setting;
  if (name == "PYTORCH_NO_CUDA_MEMORY_CACHING" && value != "0") facts.uncached_allocator = setting;
  if (name == "TORCH_DISTRIBUTED_DEBUG" && lower_case(value) == "detail")
    facts.checked_collectives = setting;
  if (name == "tracer") facts.tracer = setting;
}

}  // namespace

bool is_loader_worker(const Source& source) { return source.metadata.contains("loader_worker"); }

ProcessFacts read_process_facts(const Source& source) {
  ProcessFacts facts{.life = life_of(source),
                     .watched = {.collections = watches(source, "garbage collections"),
                                 .checkpoints = watches(source, "checkpoints"),
                                 .evaluations = watches(source, "evaluation"),
                                 .settings = watches(source, "settings"),
                                 .padding = source.metadata.contains("records_padding"),
                                 .graphs = source.metadata.contains("records_graphs")}};
  // "setting NAME", with a number after it if there are several. The location is the second line.
  for (const auto& [key, text] : source.metadata) {
    std::string_view name = key;
    if (std::string_view path = key; take(path, "module ")) facts.module_types.emplace(path, text);
    if (!take(name, "setting ")) continue;
    facts.settings.push_back({.name = std::string{before(name, " ")},
                              .value = std::string{before(text, "\n")},
                              .location = std::string{after(text, "\n").value_or("")}});
    interpret(facts.settings.back(), facts);
  }
  return facts;
}

void note_process_start(Source& source, std::int64_t time_ns) {
  source.metadata[start_key] = std::to_string(time_ns);
}

void note_process_end(Source& source, std::int64_t time_ns) {
  source.metadata[end_key] = std::to_string(time_ns);
}

void note_step(Source& source, const Step& step) {
  if (step.number == 0) source.metadata[first_step_key] = std::to_string(step.start_ns);
  note_last_step(source, step);
}

}  // namespace stepscope::trace
