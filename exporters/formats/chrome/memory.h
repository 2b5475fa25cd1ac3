#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "exporters/formats/chrome/tracks.h"
#include "exporters/formats/memory_levels.h"

namespace stepscope::exporters::chrome {

// Writes PyTorch's "[memory]" events, and plots of each device's levels.
class MemoryWriter {
 public:
  MemoryWriter(const RankPieces& rank, Tracks& tracks, EventList& events);

  void write(const Piece& piece);

 private:
  struct Plots {
    Track track;
    analyzer::MemorySample shown;
    std::int64_t peak_bytes = 0;
  };

  const std::string& origin_of(const trace::MemoryEvent& event);
  Members arguments_of(const trace::MemoryEvent& event, const analyzer::MemorySample& level);
  void plot(const std::string& device, const analyzer::MemorySample& level, Track track);

  const trace::Catalog& catalog_;
  Tracks& tracks_;
  EventList& events_;
  MemoryLevels levels_;
  std::map<std::string, Plots> plots_;
  std::map<std::pair<trace::SiteId, trace::TextId>, std::string> origins_;
};

}  // namespace stepscope::exporters::chrome
