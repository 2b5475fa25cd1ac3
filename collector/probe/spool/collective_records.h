// How a spool tells of collectives.
#pragma once

#include <cstdint>

#include "collector/probe/spool/records.h"

namespace stepscope::spool {

constexpr std::size_t max_group_name_bytes = 256;

// The numbers are those of stepscope_collective. The group's name follows it.
struct CollectiveDetail {
  // As an OperatorDetail's `input_count`, it says that one of these comes next.
  static constexpr std::uint32_t is_next = OperatorDetail::is_label - 1;
  std::int64_t input_elements;
  std::int64_t output_elements;
  stepscope_site site;
  std::int32_t group_size;
  std::int32_t place;
  std::int32_t peer_place;
  std::int32_t peer_rank;
  std::uint8_t direction;
  std::uint8_t dtype;
  std::uint16_t group_bytes;
};

// One for each time that a collective gets on. The tail is a CollectiveDetail.
struct CollectiveRecord {
  static constexpr auto type = RecordType::collective;
  RecordHead head;
  std::uint32_t progress;
  std::uint64_t ticks;
  std::int64_t sequence;
};

}  // namespace stepscope::spool
