#include "importers/chrome/own_export.h"

#include <algorithm>

#include "base/utf8.h"
#include "importers/byte_budget.h"
#include "trace/model/compile_accounts.h"
#include "trace/model/dialect.h"
#include "trace/model/secrets.h"

namespace stepscope::importers::chrome::own_export {
namespace {

using trace::absent;

template <class Enum>
Enum word_in(json::Value value, Enum otherwise) {
  return trace::from_name<Enum>(value.text()).value_or(otherwise);
}

// Small enough to add up safely, whatever the file says.
std::int64_t amount_in(json::Value value, std::int64_t most = ByteBudget::largest_block) {
  return std::clamp(value.integer().value_or(absent), absent, most);
}

std::int64_t count_in(json::Value value) {
  return std::max<std::int64_t>(amount_in(value, std::int64_t{1} << 40), 0);
}

bool is_true(json::Value value) { return value.raw() == "true"; }
bool is_false(json::Value value) { return value.raw() == "false"; }

void read_process(json::Value entries, trace::Source& source) {
  for (const auto& [name, value] : entries.members()) {
    if (trace::is_process_entry(name)) source.metadata[to_utf8(name)] = to_utf8(value.text());
  }
}

}  // namespace

void read_source(json::Value facts, trace::Source& source) {
  source.framework = to_utf8(facts["framework"].text());
  source.categories = word_in(facts["categories"], trace::Provenance::none);
  if (source.categories == trace::Provenance::declared)
    source.categories = trace::recorded_provenance(source.framework);
  source.finished = !is_false(facts["finished"]);
  source.exit_status = amount_in(facts["exit_status"]);
  for (const json::Value issue : facts["health"].elements()) {
    const std::string message = to_utf8(issue["message"].text());
    const auto code = word_in(issue["code"], trace::HealthCode::dropped);
    source.note(trace::cause_of(code, message, issue["cause"].text()), count_in(issue["count"]),
                message);
  }
  for (const json::Value counter : facts["step_sources"].elements()) {
    source.step_sources.push_back({to_utf8(counter["name"].text()), count_in(counter["count"])});
  }
  for (const char* name : trace::exported_entries) {
    if (const json::Value value = facts["metadata"][name]; value.is_string())
      source.metadata[name] = to_utf8(value.text());
  }
  read_process(facts["process"], source);
  if (const json::Value shown = facts["compiles_show"]; !shown.raw().empty()) {
    trace::declare_account(source, trace::CompileAccount::profile,
                           {.recompiles = is_true(shown["recompiles"]),
                            .limits = is_true(shown["limits"]),
                            .breaks = is_true(shown["breaks"])});
  }
}

void add_helpers(json::Value facts, trace::Catalog& catalog, Tracks& tracks) {
  for (const json::Value helper : facts["helpers"].elements()) {
    trace::Source source;
    read_process(helper["process"], source);
    tracks.set_apart(helper["pid"].text(), catalog.sources.add(std::move(source)));
  }
}

std::optional<trace::Site> read_site(json::Value facts, trace::Catalog& catalog) {
  const auto kind = trace::from_name<trace::Kind>(facts["kind"].text());
  if (!kind) return std::nullopt;
  return trace::Site{.kind = *kind,
                     .role = word_in(facts["role"], trace::Role::none),
                     .precision = word_in(facts["precision"], trace::Precision::unknown),
                     .file = catalog.intern(facts["file"].text()),
                     .line = static_cast<std::uint32_t>(count_in(facts["line"]))};
}

void read_memory(json::Value facts, trace::Catalog& catalog, trace::MemoryEvent& event) {
  if (const auto action = trace::from_name<trace::MemoryAction>(facts["action"].text())) {
    event.action = *action;
    event.bytes = std::max<std::int64_t>(amount_in(facts["bytes"]), 0);
  }
  event.category = word_in(facts["category"], trace::Category::unknown);
  event.previous_category = word_in(facts["previous"], trace::Category::unknown);
  event.module = catalog.intern(facts["module"].text());
  const json::Value owner = facts["owner"];
  if (std::optional<trace::Site> site = read_site(owner, catalog)) {
    site->name = catalog.intern(owner["name"].text());
    event.owner = catalog.intern(*site);
  }
}

std::optional<trace::Step> read_step(const Event& event, trace::SourceId source) {
  const json::Value facts = event.argument("stepscope step");
  const auto number = facts["number"].integer();
  if (!number) return std::nullopt;
  return trace::Step{.number = *number,
                     .loader_wait_ns = amount_in(facts["loader_wait_ns"]),
                     .compile_ns = amount_in(facts["compile_ns"]),
                     .garbage_collection_ns = amount_in(facts["garbage_collection_ns"]),
                     .checkpoint_ns = amount_in(facts["checkpoint_ns"]),
                     .evaluation_ns = amount_in(facts["evaluation_ns"]),
                     .peak_bytes = amount_in(facts["peak_bytes"]),
                     .gpu_done_ns = amount_in(facts["gpu_done_ns"]),
                     .source = source,
                     .has_detail = !is_false(facts["has_detail"]),
                     .inferred = is_true(facts["inferred"])};
}

std::optional<trace::Compile> read_compile(const Event& event, trace::Catalog& catalog,
                                           Tracks& tracks) {
  if (event.category != "stepscope_compile") return std::nullopt;
  const auto text = [&](const char* name) { return catalog.intern(event.argument(name).text()); };
  return trace::Compile{
      .variant = amount_in(event.argument("variant")),
      .thread = tracks.thread_of({.pid = event.pid, .tid = event.argument("thread")}),
      .function = text("function"),
      .location = text("location"),
      .reason = text("reason"),
      .guard = text("guard"),
      .old_value = text("old_value"),
      .new_value = text("new_value"),
      .action = word_in(event.argument("action"), trace::CompileAction::compile),
      .guard_kind = word_in(event.argument("guard_kind"), trace::GuardKind::other),
  };
}

std::optional<trace::CounterSample> read_reading(const Event& event, trace::Catalog& catalog,
                                                 Tracks& tracks) {
  if (event.name != "stepscope_reading") return std::nullopt;
  const std::optional<double> value = event.argument("value").real();
  if (!value) return std::nullopt;
  return trace::CounterSample{
      .value = *value,
      .thread = tracks.thread_of(event),
      .name = catalog.intern(event.argument("counter").text()),
      .unit = catalog.intern(event.argument("unit").text()),
      .gpu = static_cast<std::int32_t>(amount_in(event.argument("gpu"), INT32_MAX))};
}

std::optional<trace::StackSample> SampleReader::read(const Event& event, trace::Catalog& catalog,
                                                     Tracks& tracks) {
  if (event.name != "stepscope_sample") return std::nullopt;
  trace::TextId& stack = stacks_[amount_in(event.argument("stack"))];
  if (const json::Value frames = event.argument("frames"); frames.is_string())
    stack = catalog.intern(frames.text());
  const std::int64_t duration_ns = event.argument("duration_ns").integer().value_or(absent);
  return trace::StackSample{
      .duration_ns = duration_ns,
      .weight_ns =
          std::min(std::max<std::int64_t>(event.argument("weight_ns").integer().value_or(0), 0),
                   duration_ns),
      .count = count_in(event.argument("count")),
      .growth_bytes = std::clamp(event.argument("growth_bytes").integer().value_or(0),
                                 -ByteBudget::largest_block, ByteBudget::largest_block),
      .thread = tracks.thread_of(event),
      .stack = stack,
      .state = word_in(event.argument("state"), trace::ThreadState::unknown),
      .holds_gil = is_true(event.argument("holds_gil")),
      .is_collecting = is_true(event.argument("is_collecting"))};
}

}  // namespace stepscope::importers::chrome::own_export
