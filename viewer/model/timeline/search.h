#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "viewer/model/document.h"

namespace stepscope::viewer {

// Whatever the case of its ASCII letters.
bool mentions(std::string_view text, std::string_view part);

// The spans, GPU events and sampled frames whose name mentions a text, and the modules whose path
// does.
class Search {
 public:
  // The matches of one type on one rank, in order of time.
  struct List {
    std::size_t rank;
    EventType type;
    std::vector<std::uint32_t> events;
  };

  Search(const Document& document, std::string query);

  const std::string& query() const { return query_; }
  std::size_t count() const;
  bool matches(const EventRef& event) const;
  // How many matches come before it.
  std::size_t place_of(const EventRef& match) const;

  // These go round at the ends. Times are on the job's clock.
  std::optional<EventRef> from_time(std::int64_t time_ns, Direction direction) const;
  std::optional<EventRef> from_event(const EventRef& event, Direction direction) const;
  // The starts of the matches in that time, but of each list no more than one in each `gap_ns`.
  std::vector<std::int64_t> marks(const Interval& time, std::int64_t gap_ns) const;

 private:
  using Key = std::pair<std::int64_t, EventRef>;

  Key key_of(const EventRef& event) const { return {document_->time_of(event).start_ns, event}; }
  std::size_t count_before(const List& list, const Key& key) const;
  std::optional<EventRef> nearest(const Key& key, Direction direction) const;

  const Document* document_;
  std::string query_;
  std::vector<bool> sites_;
  std::vector<std::vector<bool>> modules_;  // These two by rank.
  std::vector<std::vector<bool>> frames_;
  std::vector<List> lists_;
};

}  // namespace stepscope::viewer
