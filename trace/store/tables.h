// The one definition of the file's tables. Their SQL, the writer and the reader all follow from it.
// A new table or column raises `format_version` and is marked `added_in` that format, which is all
// that older files need in order to open. See "Versions" in docs/trace-format.md.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "trace/model/catalog.h"
#include "trace/model/events.h"
#include "trace/model/step_group.h"

namespace stepscope::trace {

constexpr std::int64_t format_version = 3;

template <class Row, class Field>
struct Column {
  std::string_view name;
  Field Row::* field;
  bool absent_is_null = false;
  std::int64_t first_format = 1;

  constexpr Column added_in(std::int64_t format) const {
    return {name, field, absent_is_null, format};
  }
};

template <class Row, class Field>
constexpr Column<Row, Field> column(std::string_view name, Field Row::* field) {
  return {name, field};
}

template <class Row, std::signed_integral Field>
constexpr Column<Row, Field> nullable(std::string_view name, Field Row::* field) {
  return {name, field, true};
}

// A table is `keyed` if other rows refer to its rows, by a column `id` that comes first.
template <class... Columns>
struct TableDefinition {
  std::string_view name;
  bool keyed;
  std::tuple<Columns...> columns;
  std::int64_t first_format = 1;

  static constexpr int column_count = sizeof...(Columns);

  constexpr TableDefinition named(std::string_view other) const {
    return {other, keyed, columns, first_format};
  }
  constexpr TableDefinition added_in(std::int64_t format) const {
    return {name, keyed, columns, format};
  }

  void for_each_column(auto visit) const {
    std::apply([&](const auto&... each) { (visit(each), ...); }, columns);
  }
};

constexpr auto table(std::string_view name, auto... columns) {
  return TableDefinition<decltype(columns)...>{name, false, {columns...}};
}

constexpr auto keyed_table(std::string_view name, auto... columns) {
  return TableDefinition<decltype(columns)...>{name, true, {columns...}};
}

struct TextRow {
  std::string_view value;
};

// The code and the severity follow from the cause. They are stored for SQL, and for a reader that
// does not know the cause yet.
struct HealthRow {
  static HealthRow of(SourceId source, const HealthIssue& issue) {
    const CauseFacts& facts = facts_of(issue.cause);
    return {source,
            facts.code,
            issue.count,
            issue.message,
            std::string{facts.name},
            std::string{name_of(facts.severity)}};
  }
  HealthIssue issue() const { return {cause_of(code, message, cause), count, message}; }

  SourceId source{};
  HealthCode code = HealthCode::dropped;
  std::int64_t count = 0;
  std::string message;
  std::string cause;
  std::string severity;
};

struct StepSourceRow : StepSource {
  SourceId source{};
};

struct MetadataRow {
  SourceId source{};
  std::string key;
  std::string value;
};

// What the views need to put a source's events on the trace's clock and into its rank's steps.
struct ClockRow {
  std::int64_t offset_ns = 0;
  SourceId step_owner{};
  std::int64_t step_shift_ns = 0;

  bool operator==(const ClockRow&) const = default;
};

// Which rows of an event table hold a source's events of a stretch of time. It stands in for an
// index: a step's detail is loaded or deleted through the ranges that overlap the step.
struct RowRange {
  std::string_view table;
  SourceId source{};
  std::int64_t first_row = 0;
  std::int64_t last_row = 0;
  std::int64_t row_count = 0;  // Rows of other sources may lie between.
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

struct CheckpointEvent : MemoryEvent {};
struct OpenSpan : Span {};

template <class Row>
constexpr auto table_of = nullptr;

// clang-format off
template <>
inline constexpr auto table_of<TextRow> = keyed_table("text", column("value", &TextRow::value));

template <>
inline constexpr auto table_of<Site> = keyed_table("site",
    column("name", &Site::name),
    column("kind", &Site::kind),
    column("role", &Site::role),
    column("precision", &Site::precision),
    column("file", &Site::file),
    column("line", &Site::line));

template <>
inline constexpr auto table_of<Arguments> = keyed_table("argument_set",
    column("shapes", &Arguments::shapes),
    column("dtypes", &Arguments::dtypes),
    column("forward", &Arguments::forward),
    column("stack", &Arguments::stack),
    column("extra", &Arguments::extra),
    nullable("flops", &Arguments::flops),
    nullable("bytes", &Arguments::bytes));

template <>
inline constexpr auto table_of<Source> = keyed_table("source",
    column("name", &Source::name),
    column("framework", &Source::framework),
    column("host", &Source::host),
    nullable("pid", &Source::pid),
    nullable("rank", &Source::rank),
    nullable("world_size", &Source::world_size),
    column("clock_base_ns", &Source::clock_base_ns),
    column("finished", &Source::finished),
    nullable("exit_status", &Source::exit_status),
    column("categories", &Source::categories));

template <>
inline constexpr auto table_of<HealthRow> = table("source_health",
    column("source", &HealthRow::source),
    column("code", &HealthRow::code),
    column("count", &HealthRow::count),
    column("message", &HealthRow::message),
    column("cause", &HealthRow::cause).added_in(2),
    column("severity", &HealthRow::severity).added_in(2));

template <>
inline constexpr auto table_of<StepSourceRow> = table("source_step_count",
    column("source", &StepSourceRow::source),
    column("name", &StepSourceRow::name),
    column("count", &StepSourceRow::count));

template <>
inline constexpr auto table_of<MetadataRow> = table("source_metadata",
    column("source", &MetadataRow::source),
    column("key", &MetadataRow::key),
    column("value", &MetadataRow::value));

template <>
inline constexpr auto table_of<ClockRow> = keyed_table("source_clock",
    column("offset_ns", &ClockRow::offset_ns),
    column("step_owner", &ClockRow::step_owner),
    column("step_shift_ns", &ClockRow::step_shift_ns));

template <>
inline constexpr auto table_of<Thread> = keyed_table("thread",
    column("source", &Thread::source),
    nullable("pid", &Thread::pid),
    nullable("tid", &Thread::tid),
    column("name", &Thread::name));

template <>
inline constexpr auto table_of<Device> = keyed_table("device",
    column("source", &Device::source),
    column("type", &Device::type),
    nullable("ordinal", &Device::index),
    column("name", &Device::name),
    column("vendor", &Device::vendor),
    nullable("capability", &Device::capability),
    nullable("memory_bytes", &Device::memory_bytes),
    column("properties", &Device::properties));

template <>
inline constexpr auto table_of<Span> = table("span",
    column("start_ns", &Span::start_ns),
    column("duration_ns", &Span::duration_ns),
    column("thread", &Span::thread),
    column("site", &Span::site),
    column("arguments", &Span::arguments),
    column("module", &Span::module),
    nullable("correlation", &Span::correlation),
    nullable("sequence", &Span::sequence));

template <>
inline constexpr auto table_of<GpuEvent> = table("gpu_event",
    column("start_ns", &GpuEvent::start_ns),
    column("duration_ns", &GpuEvent::duration_ns),
    column("device", &GpuEvent::device),
    nullable("stream", &GpuEvent::stream),
    column("site", &GpuEvent::site),
    column("arguments", &GpuEvent::arguments),
    nullable("correlation", &GpuEvent::correlation),
    nullable("operator_id", &GpuEvent::operator_id),
    nullable("waits_for", &GpuEvent::waits_for));

template <>
inline constexpr auto table_of<MemoryEvent> = table("memory_event",
    column("time_ns", &MemoryEvent::time_ns),
    column("device", &MemoryEvent::device),
    column("thread", &MemoryEvent::thread),
    column("action", &MemoryEvent::action),
    nullable("address", &MemoryEvent::address),
    column("bytes", &MemoryEvent::bytes),
    column("category", &MemoryEvent::category),
    column("previous_category", &MemoryEvent::previous_category),
    column("owner", &MemoryEvent::owner),
    column("module", &MemoryEvent::module),
    nullable("total_bytes", &MemoryEvent::total_bytes),
    nullable("reserved_bytes", &MemoryEvent::reserved_bytes));

template <>
inline constexpr auto table_of<CounterSample> = table("counter_sample",
    column("time_ns", &CounterSample::time_ns),
    column("thread", &CounterSample::thread),
    column("name", &CounterSample::name),
    column("value", &CounterSample::value),
    column("unit", &CounterSample::unit).added_in(3),
    nullable("gpu", &CounterSample::gpu).added_in(3));

template <>
inline constexpr auto table_of<StackSample> = table("stack_sample",
    column("start_ns", &StackSample::start_ns),
    column("duration_ns", &StackSample::duration_ns),
    column("weight_ns", &StackSample::weight_ns),
    column("count", &StackSample::count),
    column("growth_bytes", &StackSample::growth_bytes),
    column("thread", &StackSample::thread),
    column("stack", &StackSample::stack),
    column("state", &StackSample::state),
    column("holds_gil", &StackSample::holds_gil),
    column("is_collecting", &StackSample::is_collecting)).added_in(3);

template <>
inline constexpr auto table_of<Step> = table("step",
    column("source", &Step::source),
    column("number", &Step::number),
    column("start_ns", &Step::start_ns),
    column("duration_ns", &Step::duration_ns),
    nullable("loader_wait_ns", &Step::loader_wait_ns),
    nullable("compile_ns", &Step::compile_ns),
    nullable("peak_bytes", &Step::peak_bytes),
    column("has_detail", &Step::has_detail),
    column("inferred", &Step::inferred),
    nullable("gpu_done_ns", &Step::gpu_done_ns).added_in(2),
    nullable("garbage_collection_ns", &Step::garbage_collection_ns).added_in(3),
    nullable("checkpoint_ns", &Step::checkpoint_ns).added_in(3),
    nullable("evaluation_ns", &Step::evaluation_ns).added_in(3));

template <>
inline constexpr auto table_of<StepGroup> = table("step_group",
    column("source", &StepGroup::source),
    column("first_number", &StepGroup::first_number),
    column("last_number", &StepGroup::last_number),
    column("count", &StepGroup::count),
    column("start_ns", &StepGroup::start_ns),
    column("end_ns", &StepGroup::end_ns),
    column("duration_ns", &StepGroup::duration_ns),
    nullable("loader_wait_ns", &StepGroup::loader_wait_ns),
    nullable("compile_ns", &StepGroup::compile_ns),
    column("slowest_number", &StepGroup::slowest_number),
    column("slowest_ns", &StepGroup::slowest_ns),
    nullable("first_peak_bytes", &StepGroup::first_peak_bytes),
    nullable("last_peak_bytes", &StepGroup::last_peak_bytes),
    column("peak_number", &StepGroup::peak_number),
    nullable("peak_bytes", &StepGroup::peak_bytes),
    column("durations", &StepGroup::durations),
    nullable("first_gpu_done_ns", &StepGroup::first_gpu_done_ns).added_in(2),
    nullable("gpu_done_ns", &StepGroup::gpu_done_ns).added_in(2),
    column("costs", &StepGroup::costs).added_in(2),
    nullable("garbage_collection_ns", &StepGroup::garbage_collection_ns).added_in(3),
    nullable("checkpoint_ns", &StepGroup::checkpoint_ns).added_in(3),
    nullable("evaluation_ns", &StepGroup::evaluation_ns).added_in(3)).added_in(2);

template <>
inline constexpr auto table_of<Compile> = table("compile",
    column("start_ns", &Compile::start_ns),
    column("duration_ns", &Compile::duration_ns),
    column("thread", &Compile::thread),
    column("action", &Compile::action),
    column("function", &Compile::function),
    column("location", &Compile::location),
    nullable("variant", &Compile::variant),
    column("reason", &Compile::reason),
    column("guard_kind", &Compile::guard_kind),
    column("guard", &Compile::guard),
    column("old_value", &Compile::old_value),
    column("new_value", &Compile::new_value));

template <>
inline constexpr auto table_of<RowRange> = keyed_table("row_range",
    column("event_table", &RowRange::table),
    column("source", &RowRange::source),
    column("first_row", &RowRange::first_row),
    column("last_row", &RowRange::last_row),
    column("row_count", &RowRange::row_count),
    column("start_ns", &RowRange::start_ns),
    column("end_ns", &RowRange::end_ns));
// clang-format on

template <>
inline constexpr auto table_of<CheckpointEvent> = table_of<MemoryEvent>.named("memory_checkpoint");

template <>
inline constexpr auto table_of<OpenSpan> = table_of<Span>.named("open_span");

// `visit` is a lambda of the form []<class Row>() {...}.
void for_each_table(auto visit) {
  TypeList<TextRow, Site, Arguments, Thread, Device, Source, HealthRow, StepSourceRow, MetadataRow,
           ClockRow>::for_each(visit);
  EventTypes::for_each(visit);
  TypeList<RowRange, CheckpointEvent, OpenSpan, StepGroup>::for_each(visit);
}

// Enumerations are stored by name, but for the two that every memory event carries.
template <class Field>
concept StoredByName = requires { Spellings<Field>::names; } && !std::is_same_v<Field, Category> &&
                       !std::is_same_v<Field, MemoryAction>;

template <class Field>
concept StoredAsText = StoredByName<Field> || std::is_convertible_v<Field, std::string_view>;

// The ids of what a catalog interns.
template <class Field, class Id = std::remove_cvref_t<Field>>
constexpr bool is_name =
    std::is_same_v<Id, TextId> || std::is_same_v<Id, SiteId> || std::is_same_v<Id, ArgumentsId>;

template <class Row>
void for_each_name(Row& row, auto visit) {
  table_of<Row>.for_each_column([&](const auto& column) {
    if constexpr (is_name<decltype(row.*column.field)>) visit(row.*column.field);
  });
}

// "id, name, kind"
template <class Row>
std::string column_names() {
  std::string names = table_of<Row>.keyed ? "id" : "";
  table_of<Row>.for_each_column([&](const auto& each) {
    if (!names.empty()) names += ", ";
    names += each.name;
  });
  return names;
}

}  // namespace stepscope::trace
