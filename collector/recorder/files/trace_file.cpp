#include "collector/recorder/files/trace_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>
#include <utility>

#include "base/error.h"
#include "collector/probe/spool/clock.h"
#include "collector/probe/spool/launcher.h"
#include "collector/recorder/files/leftovers.h"
#include "collector/recorder/files/numbered_traces.h"
#include "collector/recorder/files/tidying.h"
#include "collector/recorder/spool/host.h"
#include "collector/recorder/spool/spool_folder.h"
#include "trace/store/journal.h"
#include "trace/store/reader.h"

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

bool has_spool_link(const fs::path& trace) {
  std::error_code unknown;
  return fs::is_symlink(spool_link_of(trace), unknown);
}

// A clean-up may have taken the claim of a recorder that is still at work.
bool has_recorder_here(const fs::path& trace) {
  const auto control = ControlFile::open(spool_link_of(trace));
  return control && control->has_recorder();
}

// A crash may have left it without its header.
bool is_a_trace(const fs::path& path) { return begins_as_trace(path) || has_spool_link(path); }

}  // namespace

bool begins_as_trace(const fs::path& path) {
  std::string head(100, '\0');
  std::ifstream{path, std::ios::binary}.read(head.data(), std::ssize(head));
  return trace::has_trace_header(head);
}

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

TraceFile::TraceFile(fs::path path, IfExists if_exists, std::string_view replace_hint,
                     TellUser tell_user)
    : path_{std::move(path)}, tell_user_{std::move(tell_user)} {
  std::error_code unknown;
  // This throws, with the reason.
  if (!fs::is_regular_file(path_, unknown)) const OutputFile trial{path_};
  if (!has_recorder_here(path_)) writing_ = trace::claim_for_writing(path_);
  if (if_exists == IfExists::fail && (!writing_ || fs::exists(path_, unknown)))
    throw Error{path_, "already exists; " + std::string{replace_hint}};
  if (!writing_) {
    auto [free_path, claim] = reserve_numbered_name(path_);
    occupied_path_ = std::exchange(path_, free_path);
    writing_ = std::move(claim);
  }
  absolute_path_ = fs::absolute(path_);

  const bool exists = fs::exists(path_, unknown);
  const bool has_content = exists && !fs::is_empty(path_, unknown);
  // Spools are all that is left of a run whose trace is empty or gone.
  moves_aside_ = if_exists != IfExists::replace && (has_content || leftover_of(path_));
  if (moves_aside_ && !is_a_trace(path_))
    throw Error{path_, "already exists, and is no trace; " + std::string{replace_hint}};
  if (moves_aside_) return;
  const OutputFile trial{path_};
  if (exists || has_spool_link(path_)) return;
  holds_placeholder_ =
      Descriptor{open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)}.get() >= 0;
}

TraceFile::~TraceFile() {
  if (holds_placeholder_) unlink(path_.c_str());
}

void TraceFile::claim() {
  if (!occupied_path_.empty())
    tell_user_(occupied_path_.string() + " is still being written, so this run goes to " +
               path_.string());
  if (moves_aside_) {
    moved_trace_ = move_to_numbered_name(path_);
    tell_user_("moved the earlier " + path_.string() + " to " + moved_trace_.string());
  }
  OutputFile{path_}.commit();
  trace::remove_journal(path_);
  if (!holds_placeholder_) discard_leftover_of(path_);
  holds_placeholder_ = false;
  is_claimed_ = true;
}

trace::Writer& TraceFile::start() {
  if (!is_claimed_) claim();
  writing_->sign();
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
