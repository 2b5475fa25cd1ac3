#include "importers/chrome/launch_owners.h"

#include <algorithm>
#include <tuple>

namespace stepscope::importers::chrome {

using trace::absent;

void LaunchOwners::add_operator(const trace::Span& span) {
  spans_.push_back({span.start_ns, span.end_ns(), span.correlation, span.thread, false});
}

void LaunchOwners::add_call(const trace::Span& span) {
  if (span.correlation == absent) return;
  spans_.push_back({span.start_ns, span.end_ns(), span.correlation, span.thread, true});
}

void LaunchOwners::add(const trace::GpuEvent& event, trace::Sink& sink) {
  const bool is_doubtful = event.operator_id == absent || event.operator_id == event.correlation;
  if (is_doubtful && event.correlation != absent) {
    waiting_.push_back(event);
  } else {
    sink.add(event);
  }
}

std::vector<LaunchOwners::Owner> LaunchOwners::find_owners() {
  // Of two operators with the same times, the outer one has the lower id.
  std::ranges::sort(spans_, {}, [](const Entry& span) {
    return std::tuple{span.thread, span.start_ns, span.is_call, -span.end_ns, span.id};
  });
  std::vector<Owner> owners;
  std::vector<Entry> open;
  for (const Entry& span : spans_) {
    while (!open.empty() &&
           (open.back().thread != span.thread || open.back().end_ns <= span.start_ns)) {
      open.pop_back();
    }
    if (!span.is_call) {
      open.push_back(span);
    } else if (!open.empty()) {
      owners.push_back({span.id, open.back().id});
    }
  }
  std::ranges::sort(owners, {}, &Owner::correlation);
  return owners;
}

void LaunchOwners::finish(trace::Sink& sink) {
  if (waiting_.empty()) return;
  const std::vector<Owner> owners = find_owners();
  for (trace::GpuEvent event : waiting_) {
    const auto owner = std::ranges::lower_bound(owners, event.correlation, {}, &Owner::correlation);
    const bool is_found = owner != owners.end() && owner->correlation == event.correlation;
    event.operator_id = is_found ? owner->operator_id : absent;
    sink.add(event);
  }
}

}  // namespace stepscope::importers::chrome
