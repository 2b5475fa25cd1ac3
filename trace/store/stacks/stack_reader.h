#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/intervals.h"
#include "trace/model/sink.h"
#include "trace/store/row_decoder.h"
#include "trace/store/sqlite.h"

namespace stepscope::trace {

class WindowReader;

// Reads the samples of stacks for a sink that does not want all of a trace. Each of its methods
// returns how many rows were damaged.
class StackReader {
 public:
  // A sample of a trace has about so many of its rows whole.
  static constexpr std::int64_t most_whole_rows = 400'000;

  // `decoder` knows the file's catalog.
  StackReader(Database& database, const RowDecoder& decoder, Sink& sink)
      : database_{&database}, decoder_{&decoder}, sink_{&sink} {}

  // All their weight. Where they are too many, they stay whole around the first, the latest and the
  // slowest of the selected steps, around the one in focus and at places between. The rest are
  // folded as they come, and no folded row reaches into those times. `steps` are all of the file's.
  std::int64_t read_sample(std::span<const Step> steps);
  // What lies in the windows.
  std::int64_t read_excerpt(const WindowReader& windows);

 private:
  using Visit = std::function<void(const StackSample&)>;

  void scan(std::int64_t first_row, std::int64_t last_row, const Visit& visit);
  // Of the first sound row from that place on, in the order "ASC" or "DESC".
  Interval unix_time_of_row(const char* order, std::int64_t place);
  Interval unix_time_of(const auto& event) const;
  Coverage choose_whole_times(Interval run, std::int64_t budget_ns,
                              std::span<const Step> steps) const;

  Database* database_;
  const RowDecoder* decoder_;
  Sink* sink_;
  std::int64_t damaged_rows_ = 0;
};

}  // namespace stepscope::trace
