#include "collector/sampler/memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

namespace stepscope::sampler {

std::optional<std::string> Memory::bytes_at(Address address, std::size_t size) {
  std::string bytes(size, '\0');
  const Piece piece{address, size, bytes.data()};
  if (read({&piece, 1}) != 1) return std::nullopt;
  return bytes;
}

std::size_t ProcessMemory::read(std::span<const Piece> pieces) {
  constexpr std::size_t batch = 128;
  iovec ours[batch];
  iovec theirs[batch];
  std::size_t done = 0;
  while (done < pieces.size()) {
    const auto next = pieces.subspan(done, std::min(batch, pieces.size() - done));
    for (std::size_t at = 0; at < next.size(); ++at) {
      ours[at] = {next[at].into, next[at].size};
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's.
      theirs[at] = {reinterpret_cast<void*>(next[at].address), next[at].size};
    }
    ssize_t bytes = process_vm_readv(pid_, ours, next.size(), theirs, next.size(), 0);
    if (bytes < 0 && (errno == EPERM || errno == EACCES || errno == ENOSYS)) refusal_ = errno;
    for (const Piece& piece : next) {
      bytes -= static_cast<ssize_t>(piece.size);
      if (bytes < 0) return done;
      ++done;
    }
  }
  return done;
}

void Snapshot::renew(Memory& memory) {
  memory_ = &memory;
  last_found_ = 0;
  std::erase_if(ranges_, [](const Range& range) { return !range.is_used; });
  std::size_t size = 0;
  for (Range& range : ranges_) {
    constexpr Address page_end = 4095;
    if (range.is_wide) range.size += ~(range.address + range.size - 1) & page_end;
    range = {range.address, range.size, size, false};
    size += range.size;
  }
  bytes_.resize(size);
  pieces_.clear();
  for (const Range& range : ranges_)
    pieces_.push_back({range.address, range.size, bytes_.data() + range.place});
  ranges_.resize(memory.read(pieces_));
}

std::string_view Snapshot::at(Address address, std::size_t size, std::size_t spare) {
  for (std::size_t step = 0; step < ranges_.size(); ++step) {
    const std::size_t index = (last_found_ + step) % ranges_.size();
    Range& range = ranges_[index];
    if (size > range.size || address - range.address > range.size - size) continue;
    last_found_ = index;
    range.is_used = true;
    return {bytes_.data() + range.place + (address - range.address), size};
  }
  const std::size_t place = bytes_.size();
  bytes_.resize(place + size + spare);
  const Piece piece{address, size + spare, bytes_.data() + place};
  if (memory_->read({&piece, 1}) != 1) return {};
  last_found_ = ranges_.size();
  ranges_.push_back({address, piece.size, place, true});
  return {bytes_.data() + place, size};
}

}  // namespace stepscope::sampler
