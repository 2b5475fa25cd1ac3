#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "base/intervals.h"
#include "trace/model/sink.h"
#include "trace/store/row_decoder.h"
#include "trace/store/sqlite.h"

namespace stepscope::trace {

// Reads the detail of some steps of a trace, through its row ranges.
class WindowReader {
 public:
  // `decoder` knows the file's catalog.
  WindowReader(Database& database, const RowDecoder& decoder, Sink& sink);

  std::int64_t event_count() const;

  // `steps` are all of the file's.
  void choose(std::span<const Step> steps, const std::set<std::int64_t>& numbers);
  const Coverage& of(SourceId source) const { return windows_.at(source); }
  bool wants(SourceId source, const Interval& time) const;
  // Returns how many rows were damaged.
  std::int64_t read();

 private:
  using Windows = std::map<SourceId, Coverage>;

  // Gives each source the windows of the one whose steps it follows.
  void share_windows(const Windows& own, const Windows& own_memory);
  // Visits at least the rows that overlap their source's windows, in the file's order.
  template <class Event>
  void scan(const Windows& windows, const std::function<void(const Event&)>& visit);
  void read_spans_and_gpu_work();
  void read_memory();
  void read_memory_of(SourceId source, const std::set<std::int64_t>& checkpoints_ns);

  Database* database_;
  const RowDecoder* decoder_;
  Sink* sink_;
  std::vector<RowRange> ranges_;
  Windows windows_;
  Windows memory_windows_;  // Those, and the step with the highest peak.
  std::int64_t damaged_rows_ = 0;
};

}  // namespace stepscope::trace
