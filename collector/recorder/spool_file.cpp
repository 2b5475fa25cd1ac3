#include "collector/recorder/spool_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <limits>

#include "trace/error.h"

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

}  // namespace

SpoolFile::SpoolFile(std::filesystem::path path)
    : path_{std::move(path)},
      file_{open(path_.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)},
      bytes_{size_of(file_)} {
  if (file_.get() < 0) throw trace::Error{std::strerror(errno)};
  if (bytes_ < spool::min_bytes || bytes_ > spool::max_bytes ||
      pread(file_.get(), &identity_, sizeof identity_, 0) != sizeof identity_ ||
      identity_.magic != spool::magic || !is_plausible(identity_)) {
    throw trace::Error{"its spool is damaged, or from another version of the probe"};
  }
  void* mapping = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (mapping == MAP_FAILED) throw trace::Error{std::strerror(errno)};
  view_ = spool::view_of(mapping, bytes_);
}

SpoolFile::~SpoolFile() {
  // Tells a process that lives on that nobody reads any more.
  if (is_whole()) view_.header->readers.fetch_and(~spool::outside_reader);
  munmap(view_.header, bytes_);
  unlink(path_.c_str());
}

bool SpoolFile::has_writer() const { return flock(file_.get(), LOCK_SH | LOCK_NB) != 0; }

bool SpoolFile::is_whole() const { return size_of(file_) >= bytes_; }

}  // namespace stepscope::recorder
