#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "importers/chrome/event.h"
#include "importers/chrome/tracks.h"

namespace stepscope::importers::chrome {

// Spans that are written as two events, from the first until the second. Those of a thread nest.
// Asynchronous ones nest by their id, and each id has a lane to itself while it is open.
class OpenSpans {
 public:
  explicit OpenSpans(Tracks& tracks) : tracks_{tracks} {}

  // The thread or the lane of a span that begins.
  trace::ThreadId place_of(const Event& begin);
  void begin(const trace::Span& span);
  // The innermost of its name, or else of any. Empty if it began before the trace did.
  std::optional<trace::Span> end(const Event& event, const trace::Catalog& catalog);

  std::int64_t count() const;

 private:
  using Lanes = std::pair<std::string, std::string>;  // A process and a category.
  struct Lane {
    std::size_t number = 0;
    trace::ThreadId thread{};
  };
  struct Pool {
    std::map<std::string, Lane> by_id;
    std::set<std::size_t> free;
  };

  Tracks& tracks_;
  std::map<trace::ThreadId, std::vector<trace::Span>> open_;
  std::map<Lanes, Pool> pools_;
};

}  // namespace stepscope::importers::chrome
