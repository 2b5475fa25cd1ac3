#include "collector/sampler/thread_watch.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

namespace stepscope::sampler {
namespace {

using trace::ThreadState;

// The kernel adds to a running thread's time at each of its ticks, which come at least this often.
constexpr std::int64_t longest_tick_ns = 11'000'000;
constexpr std::int64_t due_ns = 5'000'000;
constexpr std::int64_t largest_debt_ns = 200'000'000;

enum class Call { other, futex, on_descriptor, on_files };

// A file system in user space, such as a mounted bucket, puts its callers to ordinary sleep. So the
// call tells more than the thread's state does.
Call kind_of(long call) {
  switch (call) {
    case SYS_futex: return Call::futex;
    case SYS_read:
    case SYS_write:
    case SYS_readv:
    case SYS_writev:
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_preadv:
    case SYS_pwritev:
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_sendfile:
    case SYS_copy_file_range: return Call::on_descriptor;
#ifdef __x86_64__
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_rename:
    case SYS_unlink:
    case SYS_mkdir:
    case SYS_rmdir:
    case SYS_readlink:
#endif
    case SYS_openat:
    case SYS_close:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_getdents64:
    case SYS_renameat:
    case SYS_unlinkat:
    case SYS_mkdirat:
    case SYS_ftruncate:
    case SYS_fallocate:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_msync:
    case SYS_sync:
    case SYS_syncfs: return Call::on_files;
    default: return Call::other;
  }
}

}  // namespace

ThreadWatch::ThreadWatch(pid_t pid, std::int64_t tid, bool keeps_files_open)
    : folder_{"/proc/" + std::to_string(pid) + "/task/" + std::to_string(tid) + '/'} {
  if (!keeps_files_open) return;
  schedstat_ = ProcFile{folder_ + "schedstat"};
  syscall_ = ProcFile{folder_ + "syscall"};
}

std::string_view ThreadWatch::read_file(const ProcFile& kept, const char* name) const {
  thread_local std::string buffer;
  return kept.is_open() ? kept.read(buffer) : ProcFile{folder_ + name}.read(buffer);
}

bool ThreadWatch::has_run(std::int64_t now_ns) {
  const std::string_view text = read_file(schedstat_, "schedstat");
  const Counts counts{number_at(text, 0).value_or(0), number_at(text, 1).value_or(0),
                      number_at(text, 2).value_or(0)};
  if (counts.turns > 0 && counts_.turns > 0) debt_ns_ += counts.waiting_ns - counts_.waiting_ns;
  debt_ns_ = std::clamp(debt_ns_, -largest_debt_ns, largest_debt_ns);
  // Some kernels count nothing.
  has_moved_ = counts.turns == 0 || counts != counts_;
  counts_ = counts;
  if (has_moved_) last_run_ns_ = now_ns;
  return has_moved_ || was_runnable_;
}

ThreadWatch::Reading ThreadWatch::runnable(std::int64_t now_ns) {
  // The debt learns of a wait only at its end, but these two are plain to see.
  const bool is_stalled =
      !has_moved_ && (!was_runnable_ || now_ns - last_run_ns_ > longest_tick_ns);
  was_runnable_ = true;
  return {is_stalled || debt_ns_ > due_ns ? ThreadState::waiting_for_core : ThreadState::running};
}

std::optional<ThreadWatch::Reading> ThreadWatch::read(std::int64_t now_ns) {
  // "running", or the number of the call and its arguments, or -1 outside any call.
  const std::string_view text = read_file(syscall_, "syscall");
  if (text.starts_with('r')) return runnable(now_ns);
  if (text.empty() || text.starts_with('-')) return read_letter(now_ns);
  was_runnable_ = false;
  const std::string start{text.substr(0, 32)};
  char* rest = nullptr;
  const Call call = kind_of(std::strtol(start.c_str(), &rest, 10));
  const std::uint64_t argument = std::strtoull(rest, nullptr, 16);
  if (call == Call::on_files || (call == Call::on_descriptor && is_file(argument)))
    return Reading{ThreadState::waiting_for_storage};
  return Reading{ThreadState::sleeping, call == Call::futex ? argument : 0};
}

std::optional<ThreadWatch::Reading> ThreadWatch::read_letter(std::int64_t now_ns) {
  std::string_view fields = stat_fields(read_file({}, "stat"));
  const std::string_view letter = take_word(fields);
  if (letter.empty() || letter == "Z" || letter == "X") return std::nullopt;
  if (letter == "R") return runnable(now_ns);
  was_runnable_ = false;
  return Reading{letter == "D" ? ThreadState::waiting_for_storage : ThreadState::sleeping};
}

// Only the link is read: to ask the file itself could hang us along with the job.
bool ThreadWatch::is_file(std::uint64_t descriptor) const {
  char start[8]{};
  const std::string link = folder_ + "fd/" + std::to_string(descriptor);
  return readlink(link.c_str(), start, sizeof start) > 0 && start[0] == '/' &&
         !std::string_view{start, sizeof start}.starts_with("/dev/");
}

}  // namespace stepscope::sampler
