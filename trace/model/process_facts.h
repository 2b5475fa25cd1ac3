// What a recording knows of a process besides its events: when it ran, and with which settings.
// These are stored in the source's metadata, and no consumer needs to know a key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model/events.h"

namespace stepscope::trace {

struct Source;

// The roles of spans in which the loop does something else than train.
constexpr bool is_pause(Role role) {
  return role == Role::garbage_collection || role == Role::checkpoint || role == Role::evaluation;
}

struct ProcessSetting {
  std::string name;
  std::string value;
  std::string location;  // Where the script set it, if that is known.
};

struct ProcessFacts {
  struct Life {
    std::int64_t duration_ns = 0;
    std::optional<std::int64_t> before_steps_ns;  // Until step 0 began.
  };
  // What the hooks would have shown, had it happened.
  struct Watched {
    bool collections = false;
    bool checkpoints = false;
    bool evaluations = false;
    bool settings = false;
    bool padding = false;
    bool graphs = false;  // Only the operators that add to autograd's graph have a sequence.
  };
  struct Count {
    std::int64_t value = 0;
    std::string location;
  };

  std::optional<Life> life;
  Watched watched;
  std::map<std::string, std::string> module_types;  // By path, for those that have only a number.
  std::vector<ProcessSetting> settings;  // All of them, by name. The rest are read from these.

  std::optional<Count> threads;  // Those that share an operator's work.
  // The workers of each loader, and the line that iterates over it, in the order of first use.
  std::vector<Count> loader_workers;
  // Each of these is there only if it is on.
  std::optional<ProcessSetting> anomaly_mode;
  std::optional<ProcessSetting> launch_blocking;
  std::optional<ProcessSetting> uncached_allocator;
  std::optional<ProcessSetting> checked_collectives;
  std::optional<ProcessSetting> tracer;  // Its value names the tool.
};

ProcessFacts read_process_facts(const Source& source);
bool is_loader_worker(const Source& source);

// For the recorder, on the source's clock.
void note_process_start(Source& source, std::int64_t time_ns);
void note_process_end(Source& source, std::int64_t time_ns);
void note_step(Source& source, const Step& step);

}  // namespace stepscope::trace
