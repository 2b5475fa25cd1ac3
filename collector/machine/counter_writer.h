// Writes the readings of one process to a trace, and as few of them as will do.
#pragma once

#include <map>
#include <utility>

#include "collector/machine/readings.h"
#include "trace/model/sink.h"

namespace stepscope::machine {

class CounterWriter {
 public:
  // Only the latest reading of each counter is held.
  void hold(std::int64_t time_ns, const Readings& readings);
  // Writes those that have changed. The last write also marks how far the readings reach.
  void write(trace::Sink& sink, trace::ThreadId thread, bool is_last);

 private:
  struct Series {
    std::int64_t time_ns = 0;
    double latest = 0;
    bool is_held = false;
    std::optional<double> written;
    std::optional<std::int64_t> unchanged_until_ns;
  };

  std::map<std::pair<Counter, std::int32_t>, Series> series_;
};

}  // namespace stepscope::machine
