// Every level that a device's memory took, by category.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "analyzer/metrics/memory/memory.h"
#include "viewer/model/timeline/series.h"

namespace stepscope::viewer {

class MemoryCurve {
 public:
  void append(const analyzer::MemorySample& level);

  // Bytes in use. Its samples are the levels.
  const Series& total() const { return total_; }
  const Series& reserved() const { return reserved_; }
  analyzer::BytesByCategory bytes_of(std::size_t level) const;
  analyzer::MemorySample level(std::size_t index) const;

  std::string device;  // Empty if the source names none.

 private:
  // Most levels differ from the one before in one category, so few are stored whole.
  static constexpr std::size_t levels_per_checkpoint = 16;

  Series total_;
  Series reserved_;
  std::vector<std::uint32_t> events_;       // By level: MemorySample::events.
  std::vector<std::uint32_t> changes_end_;  // By level: where its entries end in the next two.
  std::vector<std::uint8_t> changed_categories_;
  std::vector<std::int64_t> changed_bytes_;
  analyzer::BytesByCategory last_{};
};

// One for each device.
std::vector<MemoryCurve> memory_curves(const analyzer::LinkedRank& rank);

}  // namespace stepscope::viewer
