// One call of a collective, a send or a receive, from its operator to the end of its work.
//
// The operator puts it into PyTorch's thread-local debug state. PyTorch hands that state on with
// the work, so the back end's range finds the call on whichever thread it begins.
#pragma once

#include <c10/util/ThreadLocalDebugInfo.h>
#include <stepscope/collectives.h>

#include <atomic>
#include <memory>

#include "callers.h"
#include "groups.h"

namespace stepscope::bridge {

struct CollectiveCall final : c10::DebugInfoBase, std::enable_shared_from_this<CollectiveCall> {
  // PyTorch keeps this slot for its tests, so nothing in a job reads it.
  static c10::DebugInfoKind slot() { return c10::DebugInfoKind::TEST_INFO_2; }

  // Null outside the work of any.
  static std::shared_ptr<CollectiveCall> running() {
    auto* const call = dynamic_cast<CollectiveCall*>(c10::ThreadLocalDebugInfo::get(slot()));
    return call != nullptr ? call->shared_from_this() : nullptr;
  }

  CollectiveCall() = default;
  CollectiveCall(const CollectiveCall&) = delete;
  CollectiveCall& operator=(const CollectiveCall&) = delete;
  // Work that has shown no range is over when nothing refers to it.
  ~CollectiveCall() override {
    if (is_queued && ranges_begun == 0) stepscope_log_collective(&facts, STEPSCOPE_PROGRESS_DONE);
  }

  bool is_pair() const { return facts.direction != STEPSCOPE_DIRECTION_ALL; }

  // A back end may run one call as several collectives. The first has the size of the whole.
  stepscope_collective begin_part() {
    stepscope_collective part = facts;
    if (ranges_begun++ > 0) part.input_elements = part.output_elements = 0;
    return part;
  }

  stepscope_collective facts{};
  std::shared_ptr<Group> group;
  Place place;
  stepscope_range
      issued{};            // Of a send or a receive, whose range begins only once it is under way.
  bool is_queued = false;  // The log expects to hear when it is done.
  bool has_own_span = false;  // The back end's ranges are only its parts.
  std::atomic<int> ranges_begun{0};
  std::atomic<int> ranges_open{0};
};

}  // namespace stepscope::bridge
