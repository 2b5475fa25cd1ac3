// Spans, counters and garbage collections, as built-in functions of Python.
#include "collector/probe/python/events.h"

#include <algorithm>
#include <array>
#include <utility>

#include "collector/probe/process.h"
#include "collector/probe/python/interpreter.h"

namespace stepscope::probe::python {
namespace {

stepscope_site site_in(Object* number) {
  return static_cast<stepscope_site>(interpreter.number_in(number));
}

Object* ticks(Object*, Arguments, std::ptrdiff_t) { return interpreter.make_number(now()); }

Object* site_here(Object*, Arguments arguments, std::ptrdiff_t) {
  const auto role = static_cast<stepscope_role>(interpreter.number_in(arguments[1]));
  const std::string_view name(interpreter.text_in(arguments[0]), interpreter.size_of(arguments[0]));
  return interpreter.make_number(site_from_bridge(role, name));
}

Object* begin_span(Object*, Arguments arguments, std::ptrdiff_t) {
  return interpreter.make_number(stepscope_begin_loose(site_in(arguments[0])).start_ticks);
}

Object* end_span(Object*, Arguments arguments, std::ptrdiff_t) {
  stepscope_end_loose({interpreter.number_in(arguments[1]), site_in(arguments[0])});
  return none();
}

Object* counter(Object*, Arguments arguments, std::ptrdiff_t) {
  stepscope_counter(site_in(arguments[0]), interpreter.real_in(arguments[1]));
  return none();
}

// An entry of gc.callbacks. One in Python would run the signal handlers that became due during the
// collection, and the collector discards what they raise: Ctrl-C would be lost.
Object* see_collection(Object*, Arguments arguments, std::ptrdiff_t count) {
  constexpr std::array<std::string_view, 3> names{"garbage collection, generation 0",
                                                  "garbage collection, generation 1",
                                                  "garbage collection, generation 2"};
  static std::uint64_t start_ticks = 0;  // Python runs one collection at a time.
  if (count != 2) return none();
  const std::uint64_t ticks = now();
  if (interpreter.size_of(arguments[0]) == std::ssize(std::string_view{"start"})) {
    start_ticks = ticks;
  } else if (Object* const generation = interpreter.item_named(arguments[1], "generation")) {
    const auto name = names[std::min<std::size_t>(interpreter.number_in(generation), 2)];
    write_past_span(stepscope_site_of(STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_GARBAGE_COLLECTION,
                                      name.data(), name.size(), nullptr, 0),
                    std::exchange(start_ticks, 0), ticks);
  }
  return none_unless_raised();
}

Object* call_predicate(Object* address, Arguments, std::ptrdiff_t) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return boolean(reinterpret_cast<bool (*)()>(interpreter.number_in(address))());
}

// Makes a built-in of a function `bool()` at this address.
Object* predicate_at(Object*, Arguments arguments, std::ptrdiff_t) {
  static constexpr Definition definition{"predicate", call_predicate};
  return interpreter.make_function(&definition, arguments[0], nullptr);
}

constexpr Definition definitions[]{
    {"ticks", ticks},
    {"site_here", site_here},
    {"begin_span", begin_span},
    {"end_span", end_span},
    {"counter", counter},
    {"see_collection", see_collection},
    {"predicate_at", predicate_at},
};

}  // namespace

std::span<const Definition> event_functions() { return definitions; }

std::uint64_t now() {
  const ThreadState* thread = recording_thread();
  return thread != nullptr ? thread->spool().ticks() : 0;
}

void write_past_span(stepscope_site site, std::uint64_t start_ticks, std::uint64_t end_ticks) {
  ThreadState* thread = recording_thread();
  if (thread == nullptr || start_ticks == 0) return;
  thread->write(
      spool::SpanRecord{.site = site, .start_ticks = start_ticks, .end_ticks = end_ticks});
}

}  // namespace stepscope::probe::python
