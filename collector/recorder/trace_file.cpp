#include "collector/recorder/trace_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "collector/probe/spool/clock.h"
#include "collector/probe/spool/launcher.h"
#include "collector/recorder/descriptor.h"
#include "collector/recorder/host.h"
#include "trace/error.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds commit_interval{500};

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
    : path_{std::move(path)}, replacement_{path_} {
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

trace::Sink& TraceFile::start() {
  if (!is_claimed_) claim();
  return writer_.emplace(path_, trace::Writer::Mode::live);
}

void TraceFile::commit_if_due() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_commit_) return;
  writer_->commit();
  next_commit_ = now + commit_interval;
}

}  // namespace stepscope::recorder
