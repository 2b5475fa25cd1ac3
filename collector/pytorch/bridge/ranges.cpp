#include "ranges.h"

#include <string_view>

#include "inputs.h"

namespace stepscope::bridge {

stepscope_site range_site(std::string_view name, Place place) {
  return stepscope_site_of(STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_NONE, name.data(), name.size(),
                           place.file, place.line);
}

Range::Range(std::string_view name, Place place, Thread& thread)
    : span_{stepscope_begin_loose(range_site(name, place))}, owner_{thread.ended_ranges} {}

Range::Range(const at::RecordFunction& function, Thread& thread)
    : Range{function.name(), thread.callers.find_place(innermost_frame()), thread} {
  const std::int64_t bytes = bytes_of_first(function.inputs());
  if (bytes >= 0 && span_.site != 0) stepscope_label(-1, bytes);
}

void Range::label(const stepscope_collective& collective) const {
  if (span_.site != 0) stepscope_label_collective(&collective);
}

void Range::end() {
  const Thread* thread = Thread::existing();
  if (thread != nullptr && thread->ended_ranges == owner_) {
    stepscope_end_loose(span_);
    return;
  }
  const std::scoped_lock lock{owner_->mutex};
  owner_->ranges.push_back(span_);
  owner_->has_any = true;
}

void close_ended_ranges(Thread& thread) {
  EndedRanges& ended = *thread.ended_ranges;
  if (!ended.has_any.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock{ended.mutex};
  for (const stepscope_range& range : ended.ranges) stepscope_end_loose(range);
  ended.ranges.clear();
  ended.has_any = false;
}

// That of a range at the user's line, or 0 if frames cannot be read.
extern "C" STEPSCOPE_API stepscope_site stepscope_bridge_site_here(stepscope_role role,
                                                                   const char* name,
                                                                   std::size_t name_size) {
  if (!reads_frames()) return 0;
  const Place place = Thread::current().callers.find_place(innermost_frame());
  return stepscope_site_of(STEPSCOPE_KIND_RANGE, role, name, name_size, place.file, place.line);
}

}  // namespace stepscope::bridge
