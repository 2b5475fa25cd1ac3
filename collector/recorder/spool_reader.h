#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "collector/probe/spool/layout.h"
#include "collector/recorder/bytes.h"
#include "trace/events.h"

namespace stepscope::recorder {

// The reading side of a spool's chunks.
class SpoolReader {
 public:
  // Gets a private copy of some records, and the thread that the chunk's earlier records ended on.
  using Visitor = std::function<void(Bytes records, std::optional<trace::ThreadId>& thread)>;

  // `reader` is spool::outside_reader or spool::inside_reader.
  SpoolReader(spool::View view, std::uint32_t reader);

  // Notes what has been written so far. Every name that it uses is among it.
  void take_snapshot();
  // Visits what is new in the snapshot, the reserved lane first, and frees the finished chunks.
  void read(const Visitor& visit);

 private:
  struct Cursor {
    std::uint32_t offset = 0;
    std::optional<trace::ThreadId> thread;
  };

  struct Piece {
    spool::Lane lane;
    std::uint64_t ticket;
    std::size_t index;
    std::uint32_t end;
    bool is_sealed;
  };

  void find_pieces(bool of_reserved_lane);

  spool::View view_;
  std::uint32_t reader_;
  std::vector<Cursor> cursors_;
  std::vector<Piece> pieces_;
  std::vector<std::byte> copy_;
};

}  // namespace stepscope::recorder
