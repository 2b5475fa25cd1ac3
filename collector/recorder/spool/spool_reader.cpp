#include "collector/recorder/spool/spool_reader.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace stepscope::recorder {

SpoolReader::SpoolReader(spool::View view, std::uint32_t reader)
    : view_{view}, reader_{reader}, cursors_(view.chunks.size()), copy_(spool::Chunk::capacity) {}

SpoolReader::SpoolReader(const SpoolFile& file) : SpoolReader{file.view(), spool::outside_reader} {
  file_ = &file;
}

bool SpoolReader::is_expected() const {
  return view_.header->identity.magic == spool::magic && (view_.header->readers & reader_) != 0;
}

void SpoolReader::take_snapshot() {
  pieces_.clear();
  // A name is written before its first use, so looking at names last finds them all.
  find_pieces(false);
  find_pieces(true);
  std::ranges::sort(pieces_, {}, [](const Piece& piece) {
    return std::pair{piece.lane != spool::Lane::reserved, piece.ticket};
  });
}

// A page that we have read would stay in our resident size, and schedulers that add up a job's
// processes would count the spool twice. An outside reader maps a file, so it loses nothing by
// unmapping.
const spool::Chunk& SpoolReader::touch_chunk(std::size_t index) {
  constexpr std::uint64_t most_resident_chunks = 32;
  if (reader_ == spool::outside_reader && ++touches_ % most_resident_chunks == 0)
    madvise(view_.chunks.data(), view_.chunks.size_bytes(), MADV_DONTNEED);
  return view_.chunks[index];
}

// Mapping a chunk's pages and unmapping them again costs several times what a copy does. So a
// chunk that no longer changes is read from the file.
void SpoolReader::copy_from(const Piece& piece, std::size_t offset, std::span<std::byte> to) {
  if (piece.is_sealed && file_ != nullptr && file_->read_chunk(piece.index, offset, to)) return;
  std::memcpy(to.data(), reinterpret_cast<const std::byte*>(&touch_chunk(piece.index)) + offset,
              to.size());
}

SpoolReader::Piece SpoolReader::piece_of(std::size_t index, bool is_sealed) {
  struct Head {
    std::uint64_t ticket;
    spool::Lane lane;
    std::uint32_t used;
  } head{};
  static_assert(offsetof(Head, used) == offsetof(spool::Chunk, used) &&
                offsetof(Head, lane) == offsetof(spool::Chunk, lane));
  if (!is_sealed || file_ == nullptr ||
      !file_->read_chunk(index, 0, std::as_writable_bytes(std::span{&head, 1}))) {
    const spool::Chunk& chunk = touch_chunk(index);
    head = {chunk.ticket, chunk.lane, chunk.used.load(std::memory_order_acquire)};
  }
  return {.lane = head.lane,
          .ticket = head.ticket,
          .index = index,
          .end = std::min(head.used, spool::Chunk::capacity),
          .is_sealed = is_sealed};
}

void SpoolReader::find_pieces(bool of_reserved_lane) {
  const std::size_t found_before = pieces_.size();
  for (std::size_t index = 0, next_found = 0; index < view_.chunks.size(); ++index) {
    if (next_found < found_before && pieces_[next_found].index == index) {
      ++next_found;
      continue;
    }
    const std::uint32_t state = view_.header->chunk_states[index].load(std::memory_order_acquire);
    if ((state & reader_) == 0 || cursors_[index].free_from_reading) continue;
    const Piece piece = piece_of(index, (state & spool::being_written) == 0);
    if ((piece.lane == spool::Lane::reserved) == of_reserved_lane) pieces_.push_back(piece);
  }
}

void SpoolReader::read(const Visitor& visit) {
  ++readings_;
  for (const Piece& piece : pieces_) {
    Cursor& cursor = cursors_[piece.index];
    cursor.ticket = piece.ticket;
    if (cursor.offset < piece.end) {
      const std::span records{copy_.data(), piece.end - cursor.offset};
      copy_from(piece, offsetof(spool::Chunk, records) + cursor.offset, records);
      cursor.offset = piece.end;
      visit({records, piece.lane, piece.ticket}, cursor.thread);
    }
    if (piece.is_sealed)
      cursor.free_from_reading = readings_ + (piece.lane == spool::Lane::reserved ? 1 : 0);
  }
  pieces_.clear();
}

void SpoolReader::release() {
  for (std::size_t index = 0; index < cursors_.size(); ++index) {
    if (cursors_[index].free_from_reading.value_or(readings_ + 1) > readings_) continue;
    cursors_[index] = {};
    view_.header->chunk_states[index].fetch_and(~reader_);
    view_.header->releases.fetch_add(1);
  }
}

bool SpoolReader::holds_much() const {
  const auto is_finished = [](const Cursor& each) { return each.free_from_reading.has_value(); };
  return std::ranges::count_if(cursors_, is_finished) > std::ssize(cursors_) / 16;
}

std::map<std::uint64_t, std::uint32_t> SpoolReader::read_bytes() const {
  std::map<std::uint64_t, std::uint32_t> bytes;
  for (const Cursor& cursor : cursors_) {
    if (cursor.offset > 0) bytes[cursor.ticket] = cursor.offset;
  }
  return bytes;
}

}  // namespace stepscope::recorder
