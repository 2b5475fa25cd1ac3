#include "collector/recorder/spool/spool_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/running_process.h"

namespace stepscope::recorder {
namespace {

std::size_t size_of(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

bool is_plausible(const spool::Identity& identity) {
  if (identity.tick_source > spool::TickSource::cycle_counter) return false;
  const spool::ClockPair now = spool::read_clock_pair(identity.tick_source);
  const spool::ClockPair& created = identity.created;
  return identity.pid > 0 && identity.pid <= std::numeric_limits<pid_t>::max() &&
         identity.rank >= 0 && created.ticks < now.ticks && created.monotonic_ns >= 0 &&
         created.monotonic_ns < now.monotonic_ns && created.unix_ns >= 0 &&
         created.unix_ns / 2 < now.unix_ns;
}

// A process that has the pid but began after the spool was made is another one.
bool is_running(const spool::Identity& identity) {
  const auto start_ticks = start_of_process(static_cast<pid_t>(identity.pid));
  if (!start_ticks) return false;
  const std::int64_t monotonic_ns = spool::read_clock_ns(CLOCK_MONOTONIC);
  const std::int64_t suspended_ns = spool::read_clock_ns(CLOCK_BOOTTIME) - monotonic_ns;
  return *start_ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK)) <=
         identity.created.monotonic_ns + suspended_ns;
}

}  // namespace

SpoolFile::SpoolFile(std::filesystem::path path, Use use)
    : path_{std::move(path)},
      use_{use},
      file_{open(path_.c_str(), (use == Use::recording ? O_RDWR : O_RDONLY) | O_CLOEXEC |
                                    O_NOFOLLOW | O_NONBLOCK)},
      bytes_{size_of(file_)} {
  if (file_.get() < 0) throw Error{std::strerror(errno)};
  if (bytes_ < spool::min_bytes || bytes_ > spool::max_bytes ||
      pread(file_.get(), &identity_, sizeof identity_, 0) != sizeof identity_ ||
      identity_.magic != spool::magic || !is_plausible(identity_)) {
    throw Error{"its spool is damaged, or from another version of the probe"};
  }
  void* mapping = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                       use == Use::recording ? MAP_SHARED : MAP_PRIVATE, file_.get(), 0);
  if (mapping == MAP_FAILED) throw Error{std::strerror(errno)};
  view_ = spool::view_of(mapping, bytes_);
}

SpoolFile::~SpoolFile() {
  // Tells a process that lives on that nobody reads any more.
  if (use_ == Use::recording && is_whole()) view_.header->readers.fetch_and(~spool::outside_reader);
  munmap(view_.header, bytes_);
  if (use_ == Use::leftover) return;
  unlink(path_.c_str());
  unlink(names_path().c_str());
}

std::filesystem::path SpoolFile::names_path() const {
  return std::filesystem::path{path_}.replace_extension(".names");
}

// If this fails, a recovery shows those names as unknown.
void SpoolFile::keep_names(Bytes records) const {
  if (records.empty()) return;
  const Descriptor names{open(names_path().c_str(),
                              O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                              0600)};
  [[maybe_unused]] const ssize_t written = write(names.get(), records.data(), records.size());
}

std::vector<std::byte> SpoolFile::kept_names() const {
  const Descriptor names{open(names_path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  std::vector<std::byte> records(std::min(size_of(names), spool::max_bytes));
  records.resize(std::max<ssize_t>(read(names.get(), records.data(), records.size()), 0));
  return records;
}

void SpoolFile::shrink() const {
  const Descriptor file{open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)};
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || status.st_blocks * 512 < status.st_size) return;
  for (std::size_t index = 0; index < view_.chunks.size(); ++index) {
    if ((view_.header->chunk_states[index] & spool::outside_reader) != 0) continue;
    fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(sizeof(spool::Header) + index * spool::chunk_bytes),
              spool::chunk_bytes);
  }
}

bool SpoolFile::read_chunk(std::size_t index, std::size_t offset, std::span<std::byte> to) const {
  const auto place =
      static_cast<off_t>(sizeof(spool::Header) + index * spool::chunk_bytes + offset);
  return pread(file_.get(), to.data(), to.size(), place) == std::ssize(to);
}

void SpoolFile::backdate(spool::ClockPair start) {
  if (identity_.tick_source == spool::TickSource::monotonic_ns) start.ticks = start.monotonic_ns;
  view_.header->identity.created = identity_.created = start;
}

bool SpoolFile::has_writer() const {
  if (flock(file_.get(), LOCK_SH | LOCK_NB) == 0) return false;
  return errno == EWOULDBLOCK || is_running(identity_);
}

bool SpoolFile::is_whole() const { return size_of(file_) >= bytes_; }

}  // namespace stepscope::recorder
