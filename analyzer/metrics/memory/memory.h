// The report's figures for the memory of one device.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/link/memory/memory_sample.h"
#include "base/intervals.h"
#include "trace/model/vocabulary.h"

namespace stepscope::analyzer {

// One block, or those that have something in common. What is not known is empty.
struct Holding {
  std::int64_t bytes = 0;
  std::int64_t blocks = 0;
  trace::Category category = trace::Category::unknown;  // Of several, that with most bytes.
  std::string op;
  std::string module;
  std::string location;
};

// Each list has the most bytes first.
struct Holdings {
  std::vector<Holding> by_module;
  std::vector<Holding> by_line;
  std::vector<Holding> largest_blocks;
  std::int64_t unseen_bytes = 0;  // What the trace does not show being allocated.
};

// A step or, in a trace without steps, a turn of the loop that its allocations show.
struct MemoryPeriod {
  Interval time;
  std::optional<std::size_t> step;  // In RankReport::steps.
  bool is_steady = true;
  MemorySample end;
  std::int64_t peak_bytes = 0;
  std::optional<std::int64_t> peak_reserved_bytes;
};

// The requests that the allocator could not meet.
struct OutOfMemory {
  std::int64_t count = 0;
  Holding request;  // The last of them.
  MemorySample level;
  Holdings holdings;
};

// What was live when a process died or, if it is still running, is live now.
struct LastMemory {
  MemorySample level;
  Holdings holdings;
};

// A way to lower the peak.
struct MemoryOption {
  std::string name;
  std::int64_t saving_bytes = 0;
  std::string cost;  // In words.
  std::optional<std::int64_t> cost_ns_per_step;
  std::string location;
  std::string fix;
  std::string reason;           // What it takes away, in a sentence.
  std::int64_t peak_bytes = 0;  // That is left.
  bool is_advised = false;      // Of all options, it gives most for what it costs.
};

struct MemoryUse {
  std::string device;           // Empty if the source names none.
  bool has_categories = false;  // If not, everything is `unknown`.
  bool has_inferred_categories = false;
  // A recording reads parameters, gradients and optimizer state from the objects that hold them.
  bool is_model_state_known = false;

  bool is_inferred(trace::Category category) const {
    using enum trace::Category;
    const bool is_state =
        category == parameter || category == gradient || category == optimizer_state;
    return has_inferred_categories && category != unknown && !(is_state && is_model_state_known);
  }

  std::optional<std::int64_t> capacity_bytes;
  MemorySample peak;
  std::optional<std::int64_t> peak_reserved_bytes;
  BytesByCategory peak_by_category{};
  Holdings at_peak;
  std::optional<OutOfMemory> out_of_memory;
  std::optional<LastMemory> at_end;
  std::vector<MemoryOption> options;  // The largest saving first.
  std::optional<std::int64_t> batch;
  std::optional<std::int64_t> largest_batch;  // That fits the device.
  std::optional<double> batch_factor;         // How many times the present batch would fit.
  std::optional<std::int64_t> usable_bytes;   // What tensors can have of the device.
  // The peak of a whole step in the steady state, which the trace may have ended before.
  std::optional<std::int64_t> needed_bytes;
  std::vector<MemoryPeriod> periods;
  std::optional<std::int64_t> growth_bytes_per_step;  // Between their ends, after warm-up.
  // Each level lasts until the next. Thinned so that the highs and lows of each stretch remain.
  std::vector<MemorySample> curve;
};

}  // namespace stepscope::analyzer
