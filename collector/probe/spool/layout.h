// The spool: one mapping per recorded process, which the probe fills and recorders drain.
//
// It is a Header followed by Chunks. A writer claims a free chunk, appends records, publishing each
// through `used`, and seals it when it is full. The chunk is free again once every reader that it
// was claimed for has cleared its bit. Neither side ever waits for the other, and neither takes a
// pointer or an unchecked index from the mapping.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "collector/probe/spool/clock.h"
#include "collector/probe/spool/shared_tally.h"

namespace stepscope::spool {

// How `stepscope record` tells the processes below it where to put their spools.
constexpr const char* folder_variable = "STEPSCOPE_SPOOL_FOLDER";
constexpr const char* size_variable = "STEPSCOPE_SPOOL_BYTES";
// A file gets one of these endings once the spool is ready, or once it could not be made.
constexpr const char* ready_extension = ".spool";
constexpr const char* failed_extension = ".failed";

// "stepsp" and the version of this layout and of the records.
constexpr std::uint64_t magic = 0x7374'6570'7370'0004;

constexpr std::size_t chunk_bytes = std::size_t{32} << 10;
constexpr std::size_t min_bytes = std::size_t{1} << 20;
constexpr std::size_t default_bytes = std::size_t{64} << 20;
constexpr std::size_t max_bytes = std::size_t{1} << 30;

// The bits of a chunk's state. The first two are also those of Header::readers.
constexpr std::uint32_t outside_reader = 1;  // stepscope record
constexpr std::uint32_t inside_reader = 2;   // stepscope::Recording
constexpr std::uint32_t being_written = 4;

struct Identity {
  std::uint64_t magic;
  std::int64_t pid;
  std::int64_t rank;
  std::int64_t world_size;  // Negative if unknown.
  ClockPair created;
  TickSource tick_source;
  std::uint32_t forked;  // Nonzero for a child that has run no program of its own.
  char command[4096];    // Arguments joined by spaces.
};

// The outermost spans that a thread is in, which tell where a killed job was.
struct alignas(64) OpenSpans {
  struct Entry {
    std::atomic<std::uint64_t> start_ticks;
    std::atomic<std::uint32_t> site;
    std::atomic<std::uint32_t> module;
  };
  static constexpr std::uint32_t capacity = 63;

  std::atomic<std::uint32_t> thread;
  std::atomic<std::uint32_t> depth;  // May exceed the capacity.
  Entry entries[capacity];
};

struct alignas(4096) Header {
  static constexpr std::size_t thread_capacity = 256;

  Identity identity;
  std::atomic<std::uint32_t> readers;
  std::atomic<std::uint32_t> exited;
  // Changes whenever a chunk may have become free, so that a full spool is not searched again.
  std::atomic<std::uint64_t> releases;
  // Where the latest chunk was claimed: the processor that a recorder should keep off.
  std::atomic<std::int32_t> busy_cpu;
  alignas(64) std::atomic<std::uint64_t> dropped_events;
  // Numbers memory events and step reports, whose order across threads matters.
  alignas(64) std::atomic<std::uint64_t> next_order;
  SharedTally tallies[most_tallies];
  OpenSpans open_spans[thread_capacity];
  std::atomic<std::uint32_t> chunk_states[max_bytes / chunk_bytes];
};

// Names, steps, compiles and notes on GPUs travel in a lane for which some chunks are held back.
enum class Lane : std::uint32_t { events, reserved };

struct Chunk {
  static constexpr std::uint32_t capacity = chunk_bytes - 16;

  std::uint64_t ticket;  // Grows with each claim.
  Lane lane;
  std::atomic<std::uint32_t> used;
  std::byte records[capacity];
};

static_assert(sizeof(Chunk) == chunk_bytes && sizeof(Header) < min_bytes / 2);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

struct View {
  Header* header = nullptr;
  std::span<Chunk> chunks;
};

// `bytes` is at least min_bytes.
inline View view_of(void* mapping, std::size_t bytes) {
  auto* header = static_cast<Header*>(mapping);
  const std::size_t count = (std::min(bytes, max_bytes) - sizeof(Header)) / chunk_bytes;
  return {.header = header, .chunks = {reinterpret_cast<Chunk*>(header + 1), count}};
}

}  // namespace stepscope::spool
