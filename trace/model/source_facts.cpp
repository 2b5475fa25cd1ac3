#include "trace/model/source_facts.h"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "trace/model/catalog.h"
#include "trace/model/compile_accounts.h"
#include "trace/model/kinship.h"

namespace stepscope::trace {
namespace {

constexpr const char* unread_devices_key = "unread_devices";  // One a line.

bool is_on(const Source& source, const char* key) {
  const std::string_view value = entry_of(source, key);
  return value == "1" || value == "true";
}

// A collector tells of a part that is off through stepscope_report_omission, and so in words.
bool omits(const Source& source, std::string_view words) {
  return std::ranges::any_of(source.health, [&](const HealthIssue& issue) {
    return issue.message.find(words) != std::string::npos;
  });
}

Framework framework_of(const Source& source) {
  if (source.framework == "stepscope") return Framework::engine;
  if (source.framework == "pytorch") return Framework::pytorch;
  return source.framework == "jax" ? Framework::jax : Framework::unknown;
}

Tool tool_of(const Source& source, Framework framework) {
  const std::string_view origin = entry_of(source, "exported_from");
  if (entry_of(source, "tool") == "nsight" || origin == "nsight") return Tool::nsight;
  if (framework == Framework::engine || source.metadata.contains("torch_version") ||
      origin == "recorder") {
    return Tool::recorder;
  }
  const bool is_profile = framework != Framework::unknown && !source.metadata.contains("format");
  return is_profile ? Tool::profiler : Tool::unknown;
}

SourceFacts::Requested requested_of(const Source& source, Tool tool) {
  const bool misses_kernels =
      std::ranges::count(source.health, HealthCode::missing_gpu_records, &HealthIssue::code) > 0;
  const bool records_all = tool == Tool::recorder;
  return {.memory = records_all || is_on(source, "profile_memory"),
          .shapes = records_all || is_on(source, "record_shapes"),
          .stacks = records_all || is_on(source, "with_stack"),
          .gpu = records_all || misses_kernels};
}

SourceFacts::Unseen unseen_of(const Source& source) {
  const bool has_no_bridge = omits(source, "operators and memory are not recorded");
  SourceFacts::Unseen unseen{
      .operators = has_no_bridge || omits(source, "operators are not recorded"),
      .loader = omits(source, "stopped recording the data loader,"),
      .host_memory = has_no_bridge || omits(source, "CPU memory is not recorded"),
      .device_memory = has_no_bridge || omits(source, "CUDA memory is not recorded") ||
                       omits(source, "stopped recording CUDA memory,")};
  for (const auto line : std::views::split(entry_of(source, unread_devices_key), '\n')) {
    if (!line.empty()) unseen.devices.emplace(line.begin(), line.end());
  }
  return unseen;
}

// The hooks of a recording see all that the compiler does, unless one did not fit its version.
CompileFacts hooked_compiles(const Source& source) {
  if (omits(source, "stopped recording torch.compile,")) return {};
  return {.recompiles = true,
          .limits = true,
          .breaks = !omits(source, "stopped recording graph breaks,")};
}

}  // namespace

CompileFacts& CompileFacts::operator|=(const CompileFacts& other) {
  recompiles |= other.recompiles;
  limits |= other.limits;
  breaks |= other.breaks;
  return *this;
}

SourceFacts& SourceFacts::operator|=(const SourceFacts& other) {
  if (framework == Framework::unknown) framework = other.framework;
  tool = std::max(tool, other.tool);
  requested.memory |= other.requested.memory;
  requested.shapes |= other.requested.shapes;
  requested.stacks |= other.requested.stacks;
  requested.gpu |= other.requested.gpu;
  unseen.operators |= other.unseen.operators;
  unseen.loader |= other.unseen.loader;
  unseen.host_memory |= other.unseen.host_memory;
  unseen.device_memory |= other.unseen.device_memory;
  unseen.devices.insert(other.unseen.devices.begin(), other.unseen.devices.end());
  if (other.compiles) compiles = compiles.value_or(CompileFacts{}) |= *other.compiles;
  runs_compiled_code |= other.runs_compiled_code;
  has_only_memory_totals |= other.has_only_memory_totals;
  return *this;
}

SourceFacts read_facts(const Source& source) {
  const Framework framework = framework_of(source);
  const Tool tool = tool_of(source, framework);
  // A loader's worker is forked with the hooks, but knows nothing of its parent's omissions.
  const bool is_hooked = framework == Framework::pytorch && tool == Tool::recorder &&
                         !source.metadata.contains("loader_worker");
  return {.framework = framework,
          .tool = tool,
          .requested = requested_of(source, tool),
          .unseen = unseen_of(source),
          .compiles = is_hooked ? hooked_compiles(source) : declared_facts(source),
          .runs_compiled_code = source.metadata.contains("runs_compiled_code"),
          .has_only_memory_totals = entry_of(source, "memory") == "totals"};
}

void note_unread_device(Source& source, const std::string& device, std::int64_t records) {
  source.metadata[unread_devices_key] += device + '\n';
  source.note(HealthCause::unreadable_device, records,
              "the work of " + device + " is in a form that stepscope cannot read");
}

}  // namespace stepscope::trace
