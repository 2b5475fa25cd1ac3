// The writing side of a spool.
#pragma once

#include <atomic>
#include <cstring>
#include <new>
#include <span>

#include "collector/probe/spool/layout.h"
#include "collector/probe/spool/records.h"

namespace stepscope::probe {

// Hands out the chunks of a mapping. Any thread may use it, and none waits.
class Spool {
 public:
  explicit Spool(std::span<std::byte> mapping);
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  std::span<std::byte> mapping() const { return mapping_; }
  const spool::View& view() const { return view_; }
  spool::Header& header() const { return *view_.header; }
  spool::TickSource tick_source() const { return tick_source_; }
  std::uint64_t ticks() const { return spool::read_ticks(tick_source_); }

  // Null if every chunk that the lane may use is taken.
  spool::Chunk* claim(spool::Lane lane);
  void seal(const spool::Chunk& chunk) const;
  // Whether a good part of the spool is free, as against a chunk or two.
  bool has_room() const;

  void count_drop() const { header().dropped_events.fetch_add(1, std::memory_order_relaxed); }
  // Who sees this number taken also sees every record that was written before.
  std::uint64_t take_order() const {
    return header().next_order.fetch_add(1, std::memory_order_acq_rel);
  }

  // A new reader sees only chunks that are claimed from now on, so writers leave the ones they
  // have when the epoch changes.
  void add_reader(std::uint32_t reader);
  void remove_reader(std::uint32_t reader) const;
  std::uint32_t epoch() const { return epoch_.load(std::memory_order_acquire); }

 private:
  std::span<std::byte> mapping_;
  spool::View view_;
  spool::TickSource tick_source_;
  std::atomic<std::uint32_t> epoch_{0};
  alignas(64) std::atomic<std::uint64_t> next_ticket_{0};
};

// Appends records to one chunk after another, for one thread at a time.
class ChunkWriter {
 public:
  ChunkWriter(Spool& spool, spool::Lane lane) : spool_{&spool}, lane_{lane} {}

  // Returns false if the spool is full. `tail` is at most spool::max_tail_bytes long.
  template <class Record>
  bool append(Record record, std::span<const std::byte> tail = {}) {
    const std::size_t bytes = (sizeof(Record) + tail.size() + 7) & ~std::size_t{7};
    if (used_ + bytes > spool::Chunk::capacity || epoch_ != spool_->epoch()) [[unlikely]] {
      if (!next_chunk()) return false;
    }
    std::byte* place = chunk_->records + used_;
    auto* stored = new (place) Record{record};
    stored->head = {.type = Record::type, .bytes = static_cast<std::uint16_t>(bytes)};
    if (!tail.empty()) std::memcpy(place + sizeof record, tail.data(), tail.size());
    // The recorder's core was the last to touch these lines.
    __builtin_prefetch(place + 256, 1);
    used_ += bytes;
    chunk_->used.store(used_, std::memory_order_release);
    return true;
  }

  // Says whose records follow, here and at the start of each later chunk.
  void introduce(const spool::ThreadRecord& thread);

 private:
  bool next_chunk();

  Spool* spool_;
  spool::Chunk* chunk_ = nullptr;
  std::uint32_t used_ = spool::Chunk::capacity;
  std::uint32_t epoch_ = 0;
  spool::Lane lane_;
  std::uint64_t full_at_releases_ = ~std::uint64_t{0};
  spool::ThreadRecord thread_{};
};

}  // namespace stepscope::probe
