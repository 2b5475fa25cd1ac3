#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/intervals.h"
#include "trace/store/retention/stored_names.h"
#include "trace/store/sqlite.h"
#include "trace/store/tables.h"

namespace stepscope::trace {

// Takes the detail of stretches of time out of a trace that is being written.
class DetailRemover {
 public:
  DetailRemover(Database& database, StoredNames& names) : database_{&database}, names_{&names} {}

  // Call it with every memory event, so that the highest level of each device survives.
  void see(const MemoryEvent& event);

  // Returns how many rows went. All ranges must be closed. `stand_ins` gets the memory events that
  // must be written in place of those removed, before the next call.
  std::int64_t remove(SourceId source, Interval time, std::vector<MemoryEvent>& stand_ins);

  bool has_removed(SourceId source, const Interval& time) const;
  bool has_removed_all(SourceId source, const Interval& time) const;

  // Call it with all detail but stand-ins. Some comes late, such as the memory events of a long
  // step.
  void see_row(SourceId source, const Interval& time);
  // The times that were removed and have had rows since.
  std::map<SourceId, Coverage> take_refilled() { return std::exchange(refilled_, {}); }

 private:
  struct Range {
    bool lies_in(const Interval& gap) const {
      return time.start_ns >= gap.start_ns && time.end_ns < gap.end_ns;
    }

    std::int64_t id;
    std::int64_t first_row;
    std::int64_t last_row;
    std::int64_t row_count;
    Interval time;
  };

  struct Peak {
    std::int64_t total_bytes = absent;
    std::int64_t time_ns = 0;
  };

  template <class Event>
  std::vector<Range> ranges_in(SourceId source, const Interval& time);
  // " FROM ... WHERE ..."
  template <class Event>
  std::string rows_of(SourceId source, const Range& range);
  // Of those that lie wholly in the gap, the rows that also meet `condition`.
  template <class Event>
  std::int64_t remove_rows(SourceId source, const Interval& gap, const std::string& condition = {});
  std::int64_t last_call_before(SourceId source, std::int64_t time_ns);
  void condense_memory(SourceId source, const Interval& gap, std::vector<MemoryEvent>& stand_ins);

  Database* database_;
  StoredNames* names_;
  std::map<SourceId, Coverage> removed_;
  std::map<SourceId, Coverage> refilled_;
  std::vector<Peak> peaks_;  // By device.
};

}  // namespace stepscope::trace
