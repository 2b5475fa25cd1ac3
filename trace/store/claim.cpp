#include "trace/store/claim.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/output_file.h"
#include "base/running_process.h"
#include "base/text.h"

namespace stepscope::trace {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int open_flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
// The signature is the first line and the notice the second. Each is this long, so that one write
// replaces it whole.
constexpr std::size_t line_bytes = 128;
constexpr off_t signature_line = 0;
constexpr off_t notice_line = line_bytes;
// A holder touches its file every second.
constexpr auto time_to_show_life = 3s;
constexpr auto most_clock_skew = 24h;

std::string read_line(int file, off_t line) {
  std::string text(line_bytes, ' ');
  return pread(file, text.data(), text.size(), line) > 0 ? std::string{trimmed(text)} : "";
}

void write_line(int file, off_t line, std::string text) {
  text.resize(line_bytes - 1, ' ');
  text += '\n';
  [[maybe_unused]] const ssize_t written = pwrite(file, text.data(), text.size(), line);
  futimens(file, nullptr);  // NFS sends what was written only before such a change.
}

struct Signature {
  static Signature of_this_process() {
    Signature own{.pid = getpid(), .start = start_of_process(getpid()).value_or(0)};
    std::ifstream{"/proc/sys/kernel/random/boot_id"} >> own.boot;
    std::error_code unknown;
    own.pid_space = fs::read_symlink("/proc/self/ns/pid", unknown);
    return own;
  }

  static std::optional<Signature> read_from(int file) {
    Signature found;
    std::istringstream words{read_line(file, signature_line)};
    words >> found.pid >> found.start >> found.boot >> found.pid_space;
    return words && found.pid > 0 ? std::optional{found} : std::nullopt;
  }

  // Nothing if that cannot be told from here.
  std::optional<bool> is_running() const {
    const Signature own = of_this_process();
    if (boot != own.boot || pid_space != own.pid_space) return std::nullopt;
    if (const auto began = start_of_process(pid)) return *began == start;
    const bool is_hidden = kill(pid, 0) != 0 && errno == EPERM;
    return is_hidden ? std::nullopt : std::optional{false};
  }

  bool operator==(const Signature&) const = default;

  pid_t pid = 0;
  std::int64_t start = 0;
  std::string boot;
  std::string pid_space;
};

enum class Lock { taken, busy, unsupported };

Lock lock(int file, int kind) {
  if (flock(file, kind | LOCK_NB) == 0) return Lock::taken;
  return errno == EWOULDBLOCK ? Lock::busy : Lock::unsupported;
}

// Whoever only looks at a claim holds its lock for a moment.
Lock lock_for_good(int file) {
  for (int attempt = 0; attempt < 50; ++attempt) {
    if (const Lock outcome = lock(file, LOCK_EX); outcome != Lock::busy) return outcome;
    std::this_thread::sleep_for(2ms);
  }
  return Lock::busy;
}

bool settles_it(Lock outcome, const fs::path& path) {
  return outcome == Lock::taken && is_on_a_local_disk(fs::absolute(path).parent_path());
}

// Of several that take an abandoned claim over at once, the last to sign has it.
bool is_signed_over(int file) {
  std::this_thread::sleep_for(50ms);
  const auto signature = Signature::read_from(file);
  return signature && signature != Signature::of_this_process();
}

enum class Holder { there, doubtful, gone };

// By this process's own clock, from all its looks at that claim.
struct Silence {
  static Silence of(const fs::path& path, const timespec& touched) {
    static std::mutex mutex;
    static std::map<fs::path, Silence> all;
    const std::scoped_lock lock{mutex};
    const auto now = std::chrono::steady_clock::now();
    const std::pair stamp{touched.tv_sec, touched.tv_nsec};
    Silence& known = all.try_emplace(path, Silence{stamp, now}).first->second;
    if (known.stamp != stamp) known = {stamp, now, true};
    return known;
  }

  std::pair<time_t, long> stamp;
  std::chrono::steady_clock::time_point since;
  bool follows_life = false;
};

Holder judge_by_time(const fs::path& path, const timespec& touched, Claim::Patience patience) {
  const Silence silence = Silence::of(path, touched);
  const auto length = std::chrono::steady_clock::now() - silence.since;
  const std::chrono::seconds age{std::abs(time(nullptr) - touched.tv_sec)};
  if (length > patience.in_all || age > most_clock_skew) return Holder::gone;
  if (silence.follows_life || age < patience.in_all || !patience.is_renewed) return Holder::there;
  return length < time_to_show_life ? Holder::doubtful : Holder::gone;
}

Holder holder_now(int file, const fs::path& path, Claim::Patience patience) {
  const Lock outcome = lock(file, LOCK_SH);
  if (outcome == Lock::busy) return Holder::there;
  flock(file, LOCK_UN);
  const auto signature = Signature::read_from(file);
  if (const auto is_running = signature ? signature->is_running() : std::nullopt)
    return *is_running ? Holder::there : Holder::gone;
  struct stat status{};
  if (settles_it(outcome, path) || fstat(file, &status) != 0) return Holder::gone;
  return judge_by_time(path, status.st_mtim, patience);
}

// NFS asks its server about a file when that is opened, so each look opens it anew.
Claim opened(const fs::path& path) { return {path, open(path.c_str(), O_RDONLY | open_flags)}; }

Holder look_at(const fs::path& path, Claim::Patience patience) {
  const int file = open(path.c_str(), O_RDONLY | open_flags);
  if (file < 0) return errno == EACCES ? Holder::there : Holder::gone;
  const Claim closer{path, file};
  return holder_now(file, path, patience);
}

bool has_holder(const fs::path& path, Claim::Patience patience) {
  for (;; std::this_thread::sleep_for(100ms)) {
    if (const Holder holder = look_at(path, patience); holder != Holder::doubtful)
      return holder == Holder::there;
  }
}

}  // namespace

std::unique_ptr<Claim> Claim::take(const fs::path& path, Patience patience) {
  // Each further round follows a holder that has just left.
  for (int round = 0; round < 100; ++round) {
    int file = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | open_flags, 0666);
    const bool is_new = file >= 0;
    if (!is_new && errno != EEXIST) throw std::system_error{errno, std::generic_category()};
    if (!is_new) file = open(path.c_str(), O_RDWR | open_flags);
    if (file < 0) {
      // Another user's cannot be signed, only removed.
      if (errno != ENOENT && (is_held(path) || unlink(path.c_str()) != 0)) return nullptr;
      continue;
    }
    auto claim = std::make_unique<Claim>(path, file);
    if (!is_new && has_holder(path, patience)) return nullptr;
    const Lock outcome = lock_for_good(file);
    if (outcome == Lock::busy) return nullptr;
    if (!claim->is_in_place()) continue;
    claim->sign();
    if (!is_new) claim->post("");
    if (!is_new && !settles_it(outcome, path) && is_signed_over(file)) return nullptr;
    claim->is_ours_ = true;
    return claim;
  }
  return nullptr;
}

bool Claim::is_held(const fs::path& path) { return has_holder(path, usual_patience); }

bool Claim::may_be_held(const fs::path& path) {
  return look_at(path, usual_patience) != Holder::gone;
}

std::string Claim::holder_of(const fs::path& path) {
  return read_line(opened(path).file_, signature_line);
}

std::string Claim::notice_in(const fs::path& path) {
  return read_line(opened(path).file_, notice_line);
}

bool Claim::is_from_elsewhere(const fs::path& path) {
  const auto signature = Signature::read_from(opened(path).file_);
  return signature && signature->boot != Signature::of_this_process().boot;
}

Claim::~Claim() {
  if (is_ours_ && is_in_place()) unlink(path_.c_str());
  if (file_ >= 0) close(file_);
}

// On a full disk the claim rests on its lock and its time.
void Claim::sign() const {
  const auto [pid, start, boot, pid_space] = Signature::of_this_process();
  write_line(file_, signature_line,
             std::to_string(pid) + ' ' + std::to_string(start) + ' ' + boot + ' ' + pid_space);
}

void Claim::post(std::string_view notice) const {
  write_line(file_, notice_line, std::string{notice});
}

void Claim::renew() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_renewal_) return;
  next_renewal_ = now + 1s;
  futimens(file_, nullptr);
}

bool Claim::is_in_place() const {
  struct stat opened{};
  struct stat named{};
  return fstat(file_, &opened) == 0 && lstat(path_.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

bool is_on_a_local_disk(const fs::path& folder) {
  constexpr std::uint32_t xfs = 0x5846'5342;
  constexpr std::uint32_t zfs = 0x2FC1'2FC1;
  constexpr std::uint32_t overlay = 0x794C'7630;
  constexpr std::array<std::uint32_t, 7> types{
      EXT4_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC, xfs, zfs, overlay};
  struct statfs system{};
  return statfs(folder.c_str(), &system) == 0 &&
         std::ranges::count(types, static_cast<std::uint32_t>(system.f_type)) > 0;
}

fs::path claim_path(const fs::path& trace, const char* purpose) {
  const fs::path file = fs::absolute(past_links(trace));
  return file.parent_path() / ('.' + file.filename().string() + '.' + purpose);
}

std::unique_ptr<Claim> claim_for_writing(const fs::path& trace) try {
  return Claim::take(claim_path(trace, "writer"));
} catch (const std::system_error& error) {
  throw Error{trace, "cannot write: " + error.code().message()};
}

bool is_being_written(const fs::path& trace) { return Claim::is_held(claim_path(trace, "writer")); }

bool may_be_written(const fs::path& trace) {
  return Claim::may_be_held(claim_path(trace, "writer"));
}

}  // namespace stepscope::trace
