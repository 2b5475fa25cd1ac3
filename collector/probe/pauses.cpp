// What the Python package needs to report the loop's pauses. It is not part of probe.h.
#include <stepscope/probe.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "collector/probe/process.h"

using namespace stepscope::probe;

namespace {

// Functions of Python's stable interface, so that the probe needs neither headers nor a library.
struct Python {
  std::ptrdiff_t (*size_of)(void* object) = nullptr;
  void* (*item_of)(void* dictionary, const char* key) = nullptr;
  long (*number_in)(void* object) = nullptr;  // NOLINT(google-runtime-int): it is Python's type.
};

// Python runs one collection at a time, and these are touched only during one.
Python python;
std::array<stepscope_site, 3> sites_by_generation{};
std::uint64_t collection_start_ticks = 0;

}  // namespace

extern "C" {

// Records a span of this thread that is already over. Only its end showed what it was.
STEPSCOPE_API void stepscope_private_past_span(stepscope_site site, std::uint64_t start_ticks,
                                               std::uint64_t end_ticks) {
  ThreadState* thread = recording_thread();
  if (thread == nullptr || start_ticks == 0) return;
  thread->write(stepscope::spool::SpanRecord{
      .site = site, .start_ticks = start_ticks, .end_ticks = end_ticks});
}

STEPSCOPE_API void stepscope_private_prepare_collections(decltype(Python::size_of) size_of,
                                                         decltype(Python::item_of) item_of,
                                                         decltype(Python::number_in) number_in,
                                                         const stepscope_site* sites) {
  python = {size_of, item_of, number_in};
  std::copy_n(sites, sites_by_generation.size(), sites_by_generation.begin());
}

// An entry of gc.callbacks. One in Python would run the signal handlers that became due during the
// collection, and the collector discards what they raise: Ctrl-C would be lost.
STEPSCOPE_API void stepscope_private_see_collection(void* phase, void* details) {
  const ThreadState* thread = recording_thread();
  if (thread == nullptr) return;
  const std::uint64_t ticks = thread->spool().ticks();
  if (python.size_of(phase) == std::ssize(std::string_view{"start"})) {
    collection_start_ticks = ticks;
  } else if (void* number = python.item_of(details, "generation")) {
    const auto generation = std::min<std::size_t>(python.number_in(number), 2);
    stepscope_private_past_span(sites_by_generation.at(generation),
                                std::exchange(collection_start_ticks, 0), ticks);
  }
}
}
