#include "engine/gpu/segment_pool.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "engine/backend/backend.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/streams.h"

namespace stepscope::engine::gpu {
namespace {

constexpr std::int64_t mebibyte = std::int64_t{1} << 20;
constexpr std::int64_t granule_bytes = 512;
constexpr std::int64_t largest_small_bytes = mebibyte;
constexpr std::int64_t driver_page_bytes = 2 * mebibyte;
constexpr std::int64_t shared_segment_bytes = 16 * mebibyte;
constexpr std::int64_t impossible_bytes = std::int64_t{1} << 62;

std::int64_t round_up(std::int64_t bytes, std::int64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

std::int64_t segment_bytes_for(std::int64_t bytes) {
  const bool is_medium = bytes > largest_small_bytes && bytes <= shared_segment_bytes / 2;
  return is_medium ? shared_segment_bytes : round_up(bytes, driver_page_bytes);
}

// Tools that look for overruns need every tensor in an allocation of its own.
bool is_caching_wanted() {
  const char* const setting = std::getenv("STEPSCOPE_CUDA_CACHE");
  return setting == nullptr || std::string_view{setting} != "0";
}

}  // namespace

SegmentPool::SegmentPool(Kind kind, int device)
    : kind_{kind}, device_{device}, caches_{is_caching_wanted()} {}

bool SegmentPool::take(Block& block) {
  if (block.bytes >= impossible_bytes) return false;
  return naming_errors({}, [&] {
    collect_finished();
    if (!caches_) release_free_segments();
    const Piece wanted{
        .bytes = caches_ ? round_up(block.bytes, granule_bytes) : block.bytes,
        .queue = kind_ == Kind::device ? current_queue(Device::cuda(device_)) : Queue{},
        .is_small = block.bytes <= largest_small_bytes,
        .starts_segment = true};
    auto piece = find_free(wanted);
    if (piece == pieces_.end()) piece = add_segment(wanted);
    if (piece == pieces_.end()) return false;
    if (caches_) trim(piece, wanted.bytes);
    block.data = piece->first;
    block.home = wanted.queue;
    return true;
  });
}

void SegmentPool::give_back(Block& block) noexcept try {
  if (block.other_users.empty()) {
    set_free(block.data);
    return;
  }
  InFlight piece{.data = block.data};
  for (const Queue user : block.other_users) piece.ends.push_back(mark(user));
  in_flight_.push_back(std::move(piece));
} catch (const std::exception&) {
  // CUDA has failed for good or is shutting down. The piece is never used again, which is safe.
  return;
}

void SegmentPool::release_cache() {
  naming_errors({}, [&] {
    for (const InFlight& piece : in_flight_) {
      for (const auto& end : piece.ends) end->synchronize();
    }
    collect_finished();
    release_free_segments();
  });
}

SegmentPool::Fit SegmentPool::fit_of(Pieces::const_iterator piece) {
  return {piece->second.queue.stream, piece->second.is_small, piece->second.bytes, piece->first};
}

SegmentPool::Pieces::iterator SegmentPool::find_free(const Piece& wanted) {
  const auto best =
      free_.lower_bound({wanted.queue.stream, wanted.is_small, wanted.bytes, nullptr});
  if (best == free_.end()) return pieces_.end();
  const auto [stream, is_small, bytes, data] = *best;
  if (stream != wanted.queue.stream || is_small != wanted.is_small) return pieces_.end();
  free_.erase(best);
  const auto piece = pieces_.find(data);
  piece->second.is_free = false;
  return piece;
}

SegmentPool::Pieces::iterator SegmentPool::add_segment(Piece wanted) {
  const std::int64_t least = wanted.bytes;
  for (const std::int64_t bytes : {caches_ ? segment_bytes_for(least) : least, least}) {
    std::byte* const data = kind_ == Kind::pinned
                                ? runtime().reserve_pinned(device_, bytes)
                                : runtime().backend_on(wanted.queue).reserve_memory(bytes);
    if (!data && bytes == least) break;
    if (!data) continue;
    reserved_ += wanted.bytes = bytes;
    return pieces_.emplace(data, wanted).first;
  }
  return pieces_.end();
}

// Frees the end of a piece, if that could ever serve a request.
void SegmentPool::trim(Pieces::iterator piece, std::int64_t bytes) {
  Piece rest = piece->second;
  rest.bytes -= bytes;
  if (rest.bytes <= (rest.is_small ? 0 : largest_small_bytes)) return;
  rest.starts_segment = false;
  rest.is_free = true;
  free_.insert(fit_of(pieces_.emplace_hint(std::next(piece), piece->first + bytes, rest)));
  piece->second.bytes = bytes;
}

void SegmentPool::set_free(std::byte* data) {
  auto piece = pieces_.find(data);
  const auto after = std::next(piece);
  if (after != pieces_.end() && after->second.is_free && !after->second.starts_segment) {
    free_.erase(fit_of(after));
    piece->second.bytes += after->second.bytes;
    pieces_.erase(after);
  }
  if (!piece->second.starts_segment && std::prev(piece)->second.is_free) {
    const auto before = std::prev(piece);
    free_.erase(fit_of(before));
    before->second.bytes += piece->second.bytes;
    pieces_.erase(std::exchange(piece, before));
  }
  piece->second.is_free = true;
  free_.insert(fit_of(piece));
}

// Streams mostly finish in order, so it stops asking at the first piece that is still in use.
void SegmentPool::collect_finished() {
  while (!in_flight_.empty()) {
    const InFlight& oldest = in_flight_.front();
    if (!std::ranges::all_of(oldest.ends, [](const auto& end) { return end->is_done(); })) return;
    set_free(oldest.data);
    in_flight_.pop_front();
  }
}

void SegmentPool::release_free_segments() {
  // Freeing waits for the whole GPU, which would spoil a capture.
  if (is_any_thread_capturing()) return;
  for (auto fit = free_.begin(); fit != free_.end();) {
    const auto piece = pieces_.find(std::get<std::byte*>(*fit));
    const auto after = std::next(piece);
    const Queue queue = piece->second.queue;
    const bool is_whole =
        piece->second.starts_segment && (after == pieces_.end() || after->second.starts_segment);
    if (!is_whole || belongs_to_graph(queue)) {
      ++fit;
      continue;
    }
    if (kind_ == Kind::pinned) {
      runtime().release_pinned(device_, piece->first);
    } else {
      runtime().backend_on(queue).release_memory(piece->first);
    }
    reserved_ -= piece->second.bytes;
    pieces_.erase(piece);
    fit = free_.erase(fit);
  }
}

}  // namespace stepscope::engine::gpu
