// An opened job, with all that is worked out once. Nothing changes it afterwards.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/report.h"
#include "base/progress.h"
#include "outline/palette.h"
#include "viewer/model/timeline/tracks.h"

namespace stepscope::viewer {

struct LargeJob;

// Its own times are on its own clock. The timeline's are the job's, on which collectives line up.
struct RankView {
  RankView(const trace::Catalog& catalog, const trace::RankEvents& events)
      : linked{catalog, events} {}

  // Calls `visit` with the array of those events.
  decltype(auto) with_events(EventType type, auto&& visit) const {
    if (type == EventType::span) return visit(linked.events.spans);
    if (type == EventType::gpu) return visit(linked.events.gpu);
    if (type == EventType::step) return visit(linked.steps);
    if (type == EventType::stack) return visit(tracks->stack_bars);
    return visit(linked.events.compiles);
  }

  Interval on_job_clock(const Interval& own) const {
    return {own.start_ns - skew_ns, own.end_ns - skew_ns};
  }
  Interval on_own_clock(const Interval& job) const {
    return {job.start_ns + skew_ns, job.end_ns + skew_ns};
  }
  // Its place in `linked.steps`.
  std::optional<std::uint32_t> step_at(std::int64_t own_time_ns) const;
  // What the report says of that device.
  const analyzer::MemoryUse* use_of(const MemoryCurve& curve) const;

  analyzer::LinkedRank linked;
  std::optional<Tracks> tracks;
  const analyzer::RankReport* report = nullptr;
  std::int64_t skew_ns = 0;
};

// Short, and safe to draw.
std::string label_from(std::string_view name);

struct SiteLook {
  std::string label;  // Short, and safe to draw.
  outline::Family family;
};

class Document {
 public:
  // `progress` is told of each rank that is done. Of a large job, the trace has only some ranks.
  Document(std::string name, trace::Model trace, const Progress& progress = {},
           std::shared_ptr<const LargeJob> whole = {});
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  // On the job's clock.
  Interval time_of(const EventRef& event) const;
  // Of a span or a GPU event.
  std::optional<trace::SiteId> site_of(const EventRef& event) const;
  const SiteLook& look_of(trace::SiteId site) const {
    return looks_[static_cast<std::size_t>(site)];
  }
  std::string label_of(const EventRef& event) const;
  // Whether a recorder may still add to it.
  bool is_live() const;
  // Whether the events of the rank with that number are here.
  bool holds(std::int64_t number) const;
  // Of that rank among `ranks`, or else of one near it.
  std::size_t place_of_rank(std::int64_t number) const;

  std::string title;
  trace::Model model;
  std::deque<RankView> ranks;                 // One or more.
  std::shared_ptr<const LargeJob> large_job;  // Null if `ranks` has all.
  // Of `ranks` alone, and so always in step with their events, even where the job has run on.
  analyzer::Report held_report;
  const analyzer::Report& report;  // Of all of the job's ranks.
  Interval extent;

 private:
  std::vector<SiteLook> looks_;
};

}  // namespace stepscope::viewer
