#include "collector/recorder/trace_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <limits>
#include <string>

#include "collector/probe/spool/clock.h"
#include "collector/probe/spool/launcher.h"
#include "collector/recorder/host.h"
#include "trace/error.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t bytes_left_to_job = std::int64_t{1} << 30;

std::optional<std::string> value_of(char placeholder) {
  switch (placeholder) {
    case 'h': return host_name();
    case 'p': return std::to_string(getpid());
    case 'r': return std::to_string(spool::placement_from_environment().rank);
    case 't': return std::to_string(spool::read_clock_ns(CLOCK_REALTIME));
    case '%': return "%";
    default: return std::nullopt;
  }
}

}  // namespace

fs::path expand_trace_name(std::string_view pattern) {
  std::string name;
  for (std::size_t index = 0; index < pattern.size(); ++index) {
    const bool may_expand = pattern[index] == '%' && index + 1 < pattern.size();
    if (const auto value = may_expand ? value_of(pattern[index + 1]) : std::nullopt) {
      name += *value;
      ++index;
    } else {
      name += pattern[index];
    }
  }
  return name;
}

TraceFile::TraceFile(fs::path path, bool overwrite, std::string_view overwrite_hint)
    : path_{std::move(path)}, absolute_path_{fs::absolute(path_)}, replacement_{path_} {
  // Creating it, not looking for it, so that of two ranks with one name only one goes on.
  const Descriptor file{open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  holds_placeholder_ = file.get() >= 0;
  if (holds_placeholder_) return;
  if (errno != EEXIST) throw trace::Error{path_, std::string{"cannot write: "} + strerror(errno)};
  if (!overwrite) throw trace::Error{path_, "already exists; " + std::string{overwrite_hint}};
}

TraceFile::~TraceFile() {
  if (holds_placeholder_) unlink(path_.c_str());
}

void TraceFile::claim() {
  replacement_.commit();
  holds_placeholder_ = false;
  is_claimed_ = true;
}

trace::Writer& TraceFile::start() {
  if (!is_claimed_) claim();
  handle_.emplace(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  return writer_.emplace(path_, trace::Writer::Mode::live);
}

bool TraceFile::is_deleted() const {
  struct stat status{};
  return fstat(handle_->get(), &status) == 0 && status.st_nlink == 0;
}

std::int64_t TraceFile::room_bytes() const {
  auto room = std::numeric_limits<std::int64_t>::max();
  struct stat status{};
  struct statvfs disk{};
  if (fstat(handle_->get(), &status) == 0 && fstatvfs(handle_->get(), &disk) == 0 &&
      disk.f_blocks > 0) {
    room = status.st_size + static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize);
    room -= std::min(room / 2, bytes_left_to_job);
  }
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0) return room;
  return static_cast<std::int64_t>(std::min<rlim_t>(room, limit.rlim_cur));
}

}  // namespace stepscope::recorder
