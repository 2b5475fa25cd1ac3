// What the exports of memory share.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "analyzer/link/memory/memory_replay.h"
#include "exporters/formats/formats.h"

namespace stepscope::exporters {

// The levels that the memory of a rank's devices takes in a window, from one piece after another.
class MemoryLevels {
 public:
  // With the event that led to the level. What was live before a process's first event has none,
  // and what was live before the window comes as one `preexisting` event for each category.
  using Visit = std::function<void(const std::string& device, const analyzer::MemorySample&,
                                   const trace::MemoryEvent*)>;

  explicit MemoryLevels(const Interval& window) : window_{window} {}

  void go_on(const Piece& piece, const Visit& visit);

 private:
  struct Device {
    analyzer::MemoryReplay replay;
    // The last before the window, until it has been shown.
    std::optional<std::pair<analyzer::MemorySample, trace::MemoryEvent>> before;
  };

  void open_window(const std::string& label, Device& device, const Visit& visit) const;

  Interval window_;
  std::map<std::string, Device> devices_;
};

// The context's device, or that with the highest peak. Throws Error, which names those there are.
std::string chosen_device(const RankPieces& rank, const ExportContext& context);

using VisitLevel = std::function<void(const analyzer::MemorySample&, const trace::MemoryEvent*)>;
void visit_levels(const RankPieces& rank, const std::string& device, const VisitLevel& visit);

}  // namespace stepscope::exporters
