#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "collector/probe/spool/layout.h"
#include "collector/recorder/spool/bytes.h"
#include "collector/recorder/spool/spool_file.h"
#include "trace/model/events.h"

namespace stepscope::recorder {

// The reading side of a spool's chunks.
class SpoolReader {
 public:
  struct Records {
    Bytes bytes;  // A private copy.
    spool::Lane lane;
    std::uint64_t ticket;
  };

  // Also gets the thread that the chunk's earlier records ended on.
  using Visitor = std::function<void(const Records&, std::optional<trace::ThreadId>& thread)>;

  // `reader` is spool::outside_reader or spool::inside_reader.
  SpoolReader(spool::View view, std::uint32_t reader);
  // From outside. The file must outlast it.
  explicit SpoolReader(const SpoolFile& file);

  // False once the head is overwritten, after which the probe may write for nobody.
  bool is_expected() const;

  // Notes what has been written so far. Every name that it uses is among it.
  void take_snapshot();
  // Visits what is new in the snapshot, the reserved lane first.
  void read(const Visitor& visit);

  // Hands the finished chunks back. Reports may wait for one more reading before they are applied,
  // so the reserved lane's stay that long.
  void release();
  // Whether finished chunks take up a good part of the spool.
  bool holds_much() const;
  // By ticket, of the chunks that have not been released.
  std::map<std::uint64_t, std::uint32_t> read_bytes() const;

 private:
  struct Cursor {
    std::uint32_t offset = 0;
    std::optional<trace::ThreadId> thread;
    std::uint64_t ticket = 0;
    std::optional<std::uint64_t> free_from_reading;  // Set once the chunk is finished.
  };

  struct Piece {
    spool::Lane lane;
    std::uint64_t ticket;
    std::size_t index;
    std::uint32_t end;
    bool is_sealed;
  };

  void find_pieces(bool of_reserved_lane);
  Piece piece_of(std::size_t index, bool is_sealed);
  void copy_from(const Piece& piece, std::size_t offset, std::span<std::byte> to);
  const spool::Chunk& touch_chunk(std::size_t index);

  spool::View view_;
  std::uint32_t reader_;
  const SpoolFile* file_ = nullptr;
  std::vector<Cursor> cursors_;
  std::vector<Piece> pieces_;
  std::vector<std::byte> copy_;
  std::uint64_t readings_ = 0;
  std::uint64_t touches_ = 0;
};

}  // namespace stepscope::recorder
