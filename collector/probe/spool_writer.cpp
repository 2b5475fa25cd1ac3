#include "collector/probe/spool_writer.h"

#include <sched.h>

namespace stepscope::probe {
namespace {

constexpr std::size_t reserved_lane_share = 8;

bool is_free(std::uint32_t state, std::uint32_t readers) {
  return (state & (spool::being_written | readers)) == 0;
}

}  // namespace

Spool::Spool(std::span<std::byte> mapping)
    : mapping_{mapping},
      view_{spool::view_of(mapping.data(), mapping.size())},
      tick_source_{view_.header->identity.tick_source} {}

// Always takes the first free chunk: a job that the recorder keeps up with touches few pages.
spool::Chunk* Spool::claim(spool::Lane lane) {
  const std::size_t count = view_.chunks.size();
  const std::size_t first = lane == spool::Lane::reserved ? 0 : count / reserved_lane_share;
  for (std::size_t index = first; index < count; ++index) {
    auto& state = header().chunk_states[index];
    std::uint32_t seen = state.load();
    const std::uint32_t readers = header().readers.load();
    if (!is_free(seen, readers) || !state.compare_exchange_strong(seen, spool::being_written)) {
      continue;
    }
    spool::Chunk& chunk = view_.chunks[index];
    chunk.ticket = next_ticket_.fetch_add(1, std::memory_order_relaxed);
    chunk.lane = lane;
    chunk.used.store(0, std::memory_order_relaxed);
    state.store(spool::being_written | readers, std::memory_order_release);
    return &chunk;
  }
  return nullptr;
}

void Spool::seal(const spool::Chunk& chunk) const {
  header().chunk_states[&chunk - view_.chunks.data()].fetch_and(~spool::being_written);
}

bool Spool::has_room() const {
  const std::uint32_t readers = header().readers.load();
  const auto states = std::span{header().chunk_states}.first(view_.chunks.size());
  const std::size_t free_chunks = std::ranges::count_if(states, [&](const auto& state) {
    return is_free(state.load(std::memory_order_relaxed), readers);
  });
  return free_chunks >= states.size() / 4;
}

void Spool::add_reader(std::uint32_t reader) {
  // Chunks may still be marked for an earlier recording.
  for (auto& state : std::span{header().chunk_states}.first(view_.chunks.size())) {
    state.fetch_and(~reader);
  }
  header().readers.fetch_or(reader);
  header().releases.fetch_add(1);
  epoch_.fetch_add(1);
}

void Spool::remove_reader(std::uint32_t reader) const {
  header().readers.fetch_and(~reader);
  header().releases.fetch_add(1);
}

void ChunkWriter::introduce(const spool::ThreadRecord& thread) {
  thread_ = thread;
  append(thread_);
}

bool ChunkWriter::next_chunk() {
  if (chunk_ != nullptr) spool_->seal(*chunk_);
  chunk_ = nullptr;
  used_ = spool::Chunk::capacity;

  const std::uint64_t releases = spool_->header().releases.load();
  if (releases == full_at_releases_) return false;
  epoch_ = spool_->epoch();
  chunk_ = spool_->claim(lane_);
  if (chunk_ == nullptr) {
    full_at_releases_ = releases;
    return false;
  }
  used_ = 0;
  spool_->header().busy_cpu.store(sched_getcpu(), std::memory_order_relaxed);
  return lane_ == spool::Lane::reserved || append(thread_);
}

}  // namespace stepscope::probe
