// The rows of a trace. They refer to names, threads and devices by their id in a Catalog.
// Times count from their source's clock base.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "trace/model/vocabulary.h"

namespace stepscope::trace {

// Text, site and argument ids are 0 for "none".
enum class TextId : std::uint32_t {};
enum class SiteId : std::uint32_t {};
enum class ArgumentsId : std::uint32_t {};
enum class SourceId : std::uint32_t {};
enum class ThreadId : std::uint32_t {};
enum class DeviceId : std::uint32_t {};

// Stands for a count or an id that the source does not tell. SQL shows it as NULL.
constexpr std::int64_t absent = -1;

struct Span {
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  // What GPU work calls this span: its `correlation` for a runtime call, else its `operator_id`.
  std::int64_t correlation = absent;
  // Shared by a forward operator and its backward one.
  std::int64_t sequence = absent;
  ThreadId thread{};
  SiteId site{};
  ArgumentsId arguments{};
  TextId module{};

  std::int64_t end_ns() const { return start_ns + duration_ns; }
  bool operator==(const Span&) const = default;
};

// A kernel, copy, memset, graph, sync or range on a stream.
struct GpuEvent {
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::int64_t stream = absent;
  std::int64_t correlation = absent;
  std::int64_t operator_id = absent;
  // For a sync, the correlation of the call that recorded the event it waits for.
  std::int64_t waits_for = absent;
  DeviceId device{};
  SiteId site{};
  ArgumentsId arguments{};

  std::int64_t end_ns() const { return start_ns + duration_ns; }
  bool operator==(const GpuEvent&) const = default;
};

// Each event stands alone: a free repeats the size and category of its block.
struct MemoryEvent {
  std::int64_t time_ns = 0;
  std::int64_t address = absent;
  std::int64_t bytes = 0;  // Never negative.
  // The allocator's own totals after the event. A `reserve` event carries only the second.
  std::int64_t total_bytes = absent;
  std::int64_t reserved_bytes = absent;
  ThreadId thread{};
  DeviceId device{};
  SiteId owner{};
  TextId module{};
  MemoryAction action = MemoryAction::allocate;
  Category category = Category::unknown;
  Category previous_category = Category::unknown;  // For `recategorize`.

  bool operator==(const MemoryEvent&) const = default;
};

struct CounterSample {
  std::int64_t time_ns = 0;
  double value = 0;
  ThreadId thread{};
  TextId name{};
  TextId unit{};
  std::int32_t gpu = absent;  // The index of the GPU that it is about, as its process counts them.

  bool operator==(const CounterSample&) const = default;
};

// The Python stack of one thread, as it was read at `start_ns`. One row may stand for several
// readings: those of a thread that has not run between them, or old ones that were folded together.
struct StackSample {
  std::int64_t start_ns = 0;
  // Until the thread was next read. For folded readings, the stretch that they were drawn from.
  std::int64_t duration_ns = 0;
  // The thread's time that it stands for. Less than `duration_ns` only for folded readings.
  std::int64_t weight_ns = 0;
  std::int64_t count = 1;
  // An estimate of how much the process's own memory grew on this stack in that time.
  std::int64_t growth_bytes = 0;
  ThreadId thread{};
  TextId stack{};  // One "file(line): function" a line, innermost first.
  ThreadState state = ThreadState::unknown;
  bool holds_gil = false;
  bool is_collecting = false;  // It is in the garbage collector.

  std::int64_t end_ns() const { return start_ns + duration_ns; }
  bool operator==(const StackSample&) const = default;
};

// A step and its summary, which outlives the step's detail.
struct Step {
  std::int64_t number = 0;
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::int64_t loader_wait_ns = absent;
  std::int64_t compile_ns = absent;
  std::int64_t garbage_collection_ns = absent;
  std::int64_t checkpoint_ns = absent;
  std::int64_t evaluation_ns = absent;
  std::int64_t peak_bytes = absent;
  // From its start until the GPU work that was launched by its end was done.
  std::int64_t gpu_done_ns = absent;
  SourceId source{};
  bool has_detail = true;
  bool inferred = false;
  // The file has its detail, but this reading passed over it. Never stored.
  bool is_unread = false;

  std::int64_t end_ns() const { return start_ns + duration_ns; }
  bool has_stored_detail() const { return has_detail || is_unread; }
  bool operator==(const Step&) const = default;
};

struct Compile {
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::int64_t variant = absent;
  ThreadId thread{};
  TextId function{};
  TextId location{};
  // The guard that failed, or the cause of a break, in words; then the guard's parts.
  TextId reason{};
  TextId guard{};
  TextId old_value{};
  TextId new_value{};
  CompileAction action = CompileAction::compile;
  GuardKind guard_kind = GuardKind::other;

  bool operator==(const Compile&) const = default;
};

template <class... Types>
struct TypeList {
  template <template <class...> class Template>
  using Apply = Template<Types...>;

  // `visit` is a lambda of the form []<class Type>() {...}.
  static constexpr void for_each(auto visit) { (visit.template operator()<Types>(), ...); }
};

// The one list of the types of events. Sinks, the model, the file's writer and its readers all
// follow it. A new type also needs an array in RankEvents, a table in tables.h and a view.
using EventTypes = TypeList<Span, GpuEvent, MemoryEvent, CounterSample, Step, Compile, StackSample>;

template <class Type, class... Others>
constexpr bool is_any_of = (std::is_same_v<Type, Others> || ...);

// Detail is what a size limit removes and a sample passes over. The rest is kept for every step.
template <class Event>
constexpr bool is_detail = !is_any_of<Event, CounterSample, Step, Compile, StackSample>;

// Detail that is kept or left by its time alone. These three need more care.
template <class Event>
constexpr bool is_plain_detail = is_detail<Event> && !is_any_of<Event, Span, GpuEvent, MemoryEvent>;

// When any event happens: its start, or its moment if it has no duration.
template <class Event>
constexpr auto& time_of(Event& event) {
  if constexpr (requires { event.start_ns; }) {
    return event.start_ns;
  } else {
    return event.time_ns;
  }
}

template <class Event>
constexpr std::int64_t duration_of(const Event& event) {
  if constexpr (requires { event.duration_ns; }) {
    return event.duration_ns;
  } else {
    return 0;
  }
}

// What an event adds to the bytes in use.
constexpr std::int64_t change_of(const MemoryEvent& event) {
  switch (event.action) {
    case MemoryAction::allocate:
    case MemoryAction::preexisting: return event.bytes;
    case MemoryAction::free: return -event.bytes;
    default: return 0;
  }
}

// Step numbers, both ends included.
struct StepRange {
  std::int64_t first = std::numeric_limits<std::int64_t>::min();
  std::int64_t last = std::numeric_limits<std::int64_t>::max();

  bool contains(std::int64_t number) const { return number >= first && number <= last; }
  bool operator==(const StepRange&) const = default;
};

// Readers keep only times that pass, so that no later sum or difference of two can overflow.
constexpr bool is_usable_time(std::int64_t time_ns, std::int64_t duration_ns = 0) {
  constexpr std::int64_t latest_ns = 4'000'000'000'000'000'000;  // The year 2096.
  constexpr std::int64_t longest_ns = std::int64_t{1} << 53;     // 104 days.
  return time_ns > -longest_ns && time_ns < latest_ns && duration_ns >= 0 &&
         duration_ns < longest_ns;
}

}  // namespace stepscope::trace
