#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "base/output_file.h"
#include "collector/recorder/spool/descriptor.h"
#include "trace/store/claim.h"
#include "trace/store/writer.h"

namespace stepscope::recorder {

// How long a recorder sleeps between drains. Each waking takes a core from the job.
constexpr std::chrono::milliseconds poll_interval{50};

constexpr std::string_view default_trace_name = "stepscope.%h.%p.%t.sqlite";

// Replaces %h, %p, %r and %t by host, pid, rank and Unix time in ns, and %% by %.
std::filesystem::path expand_trace_name(std::string_view pattern);

bool begins_as_trace(const std::filesystem::path& path);

// The file of a recording, from before the job starts until it is finished. Every method throws
// Error if the file cannot be written.
class TraceFile {
 public:
  enum class IfExists { fail, move_aside, replace };
  using TellUser = std::function<void(std::string_view)>;

  // Makes sure that the trace can be written, and leaves an existing file as it is. One that may
  // not make way is an error, whose message ends in `replace_hint`. Only a trace is moved aside. A
  // trace that another recorder is writing is never moved or replaced: ours then gets a numbered
  // name.
  TraceFile(std::filesystem::path path, IfExists if_exists, std::string_view replace_hint,
            TellUser tell_user);
  // Leaves nothing behind unless the file was claimed.
  ~TraceFile();
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  const std::filesystem::path& absolute_path() const { return absolute_path_; }
  // Whether nothing of an earlier trace has the name.
  bool is_new() const { return holds_placeholder_; }
  // Where claim() has moved an earlier trace to. Empty if there was none.
  const std::filesystem::path& moved_trace() const { return moved_trace_; }

  // Takes the place of any existing file. From then on a forked process may do the rest.
  void claim();
  // Claims the file, unless that is done, and opens it.
  trace::Writer& start();
  trace::Writer& writer() { return *writer_; }

  // The rest never throw. Until release(), keep_up() at each poll tells recorders on other hosts
  // that the trace is being written.
  void keep_up() { writing_->renew(); }
  void release() { writing_.reset(); }
  bool is_deleted() const;
  // How large the file can get and still leave the job some of its disk.
  std::int64_t room_bytes() const;

 private:
  std::filesystem::path path_;
  std::filesystem::path absolute_path_;
  std::filesystem::path occupied_path_;  // What the user asked for, if another was writing it.
  std::filesystem::path moved_trace_;
  TellUser tell_user_;
  std::unique_ptr<trace::Claim> writing_;
  bool moves_aside_ = false;
  bool holds_placeholder_ = false;
  bool is_claimed_ = false;
  // Closing any descriptor of the file would drop SQLite's locks, so this one outlives the writer.
  std::optional<Descriptor> handle_;
  std::optional<trace::Writer> writer_;
};

}  // namespace stepscope::recorder
