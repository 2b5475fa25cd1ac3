#include "collector/probe/mapping.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "collector/probe/spool/launcher.h"
#include "collector/probe/spool/places.h"
#include "collector/probe/spool_budget.h"

namespace stepscope::probe {
namespace {

// A clean-up script may remove the folder while the job runs, and so does systemd at a logout.
bool find_or_restore(const char* folder) {
  if (struct stat status{}; stat(folder, &status) == 0)
    return status.st_uid == geteuid() || (status.st_mode & S_IRWXO) == 0;
  const auto recorder = spool::count_from_environment(spool::recorder_variable).value_or(0);
  return recorder > 0 && kill(static_cast<pid_t>(recorder), 0) == 0 &&
         spool::make_private_folder(folder);
}

// Growing a file past this limit would raise SIGXFSZ.
std::size_t within_file_size_limit(std::size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? std::min<rlim_t>(bytes, limit.rlim_cur) : bytes;
}

// Takes every block now: a page that the file system cannot supply later is a SIGBUS.
bool reserve_blocks(int file, std::size_t bytes) {
  int error = EINTR;
  for (int attempt = 0; attempt < 100 && error == EINTR; ++attempt) {
    error = posix_fallocate(file, 0, static_cast<off_t>(bytes));
  }
  return error == 0;
}

std::span<std::byte> map(int file, int flags, std::size_t bytes, const spool::Identity& identity) {
  // Faulting pages in as they are first written would add half to the cost of a span.
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, file, 0);
  if (mapping == MAP_FAILED) return {};
  auto* header = static_cast<spool::Header*>(mapping);
  header->identity = identity;
  // The first step starts here, and must not include the time that those pages took.
  header->identity.created = spool::read_clock_pair(identity.tick_source);
  header->readers = file >= 0 ? spool::outside_reader : 0;
  return {static_cast<std::byte*>(mapping), bytes};
}

// A new file in a folder of spools. The recorder heeds it once it has an ending.
class Draft {
 public:
  // Names sort by age, so that the recorder meets processes in the order in which they began.
  Draft(const char* folder, const spool::Identity& identity) {
    const int length = std::snprintf(path_, sizeof path_, "%s/%020lld-XXXXXX", folder,
                                     static_cast<long long>(identity.created.monotonic_ns));
    if (length < PATH_MAX) file_ = mkostemp(path_, O_CLOEXEC);
  }
  // A mapping keeps the file's lock, so the job is free to close every descriptor.
  ~Draft() {
    if (file_ < 0) return;
    close(file_);
    unlink(path_);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  int file() const { return file_; }

  bool publish(const char* extension) const {
    char final_path[PATH_MAX + 16];
    std::snprintf(final_path, sizeof final_path, "%s%s", path_, extension);
    return file_ >= 0 && std::rename(path_, final_path) == 0;
  }

 private:
  char path_[PATH_MAX];
  int file_ = -1;
};

std::span<std::byte> map_in(const char* folder, std::size_t wanted, auto allowance,
                            const spool::Identity& identity) {
  const Draft draft{folder, identity};
  if (draft.file() < 0 || wanted < spool::min_bytes) return {};
  const std::size_t bytes = allowance(folder, draft.file(), wanted);
  if (bytes == 0 || !reserve_blocks(draft.file(), bytes)) return {};
  // Where there are no locks, the recorder watches our pid.
  flock(draft.file(), LOCK_EX | LOCK_NB);
  const std::span<std::byte> mapping = map(draft.file(), MAP_SHARED, bytes, identity);
  if (mapping.empty() || draft.publish(spool::ready_extension)) return mapping;
  munmap(mapping.data(), mapping.size());
  return {};
}

// Leaves `overflow` empty if the folder has none.
void find_overflow(const char* folder, std::span<char> overflow) {
  char link[PATH_MAX];
  std::snprintf(link, sizeof link, "%s/%s", folder, spool::overflow_link_name);
  overflow[std::max<ssize_t>(readlink(link, overflow.data(), overflow.size() - 1), 0)] = '\0';
}

// The overflow folder may not have been made yet, so its parent is asked.
bool is_riskier(const char* overflow, const char* folder) {
  const std::string_view path{overflow};
  char parent[PATH_MAX]{};
  path.copy(parent, path.rfind('/') + 1);
  return !spool::is_safe_to_map(parent) && spool::is_safe_to_map(folder);
}

}  // namespace

std::span<std::byte> map_shared_spool(const char* folder, std::size_t bytes,
                                      const spool::Identity& identity) {
  if (!find_or_restore(folder)) return {};
  bytes = within_file_size_limit(std::clamp(bytes, spool::min_bytes, spool::max_bytes));
  char overflow[PATH_MAX];
  find_overflow(folder, overflow);
  const bool has_overflow = overflow[0] != '\0';

  std::span<std::byte> mapping;
  if (has_overflow) mapping = map_in(folder, bytes, whole_allowance, identity);
  if (mapping.empty() && (!has_overflow || is_riskier(overflow, folder)))
    mapping = map_in(folder, bytes, last_allowance, identity);
  if (mapping.empty() && has_overflow && spool::make_private_folder(overflow))
    mapping = map_in(overflow, bytes, last_allowance, identity);
  if (mapping.empty()) Draft{folder, identity}.publish(spool::failed_extension);
  return mapping;
}

const spool::Plan* map_plan(const char* folder) {
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%s/%s", folder, spool::control_name);
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return nullptr;
  const bool is_whole = lseek(file, 0, SEEK_END) == sizeof(spool::Control);
  void* mapping =
      is_whole ? mmap(nullptr, sizeof(spool::Control), PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  if (mapping == MAP_FAILED) return nullptr;
  const auto* control = static_cast<const spool::Control*>(mapping);
  return control->magic == spool::control_magic ? &control->plan : nullptr;
}

void unmap_plan(const spool::Plan* plan) {
  if (plan == nullptr) return;
  const auto* control = reinterpret_cast<const std::byte*>(plan) - offsetof(spool::Control, plan);
  munmap(const_cast<std::byte*>(control), sizeof(spool::Control));
}

void SpoolAddresses::vacate(std::span<std::byte> mapping) {
  const void* blank = mmap(mapping.data(), mapping.size(), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
  if (blank != MAP_FAILED && mapping.size() > largest_.size()) largest_ = mapping;
}

std::span<std::byte> SpoolAddresses::move_in(std::span<std::byte> mapping) const {
  const bool is_moved = mapping.size() <= largest_.size() &&
                        mremap(mapping.data(), mapping.size(), mapping.size(),
                               MREMAP_MAYMOVE | MREMAP_FIXED, largest_.data()) != MAP_FAILED;
  return is_moved ? largest_.first(mapping.size()) : mapping;
}

std::span<std::byte> map_private_spool(std::size_t bytes, const spool::Identity& identity) {
  bytes = std::clamp(bytes, spool::min_bytes, spool::max_bytes);
  return map(-1, MAP_PRIVATE | MAP_ANONYMOUS, bytes, identity);
}

}  // namespace stepscope::probe
