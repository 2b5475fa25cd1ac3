#include "collector/probe/mapping.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

namespace stepscope::probe {
namespace {

int open_control(const char* folder) {
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%s/%s", folder, spool::control_name);
  return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

bool has_lost_its_recorder(const char* folder) {
  const int control = open_control(folder);
  if (control < 0) return false;
  const bool is_unlocked = flock(control, LOCK_SH | LOCK_NB) == 0;
  close(control);
  return is_unlocked;
}

std::size_t affordable_bytes(const char* folder, int file, std::size_t wanted) {
  struct statvfs space{};
  if (fstatvfs(file, &space) == 0 && space.f_blocks > 0) {
    // Nobody removes spools any more, and a loader may start workers for days.
    if (space.f_bavail < space.f_blocks / 2 && has_lost_its_recorder(folder)) return 0;
    wanted =
        std::min<std::size_t>(wanted, space.f_bavail * space.f_frsize / spool::share_of_free_space);
  }
  wanted = std::clamp(wanted, spool::min_bytes, spool::max_bytes);
  // Growing a file past this limit would raise SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0) wanted = std::min<rlim_t>(wanted, limit.rlim_cur);
  return wanted;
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
  header->readers = file >= 0 ? spool::outside_reader : 0;
  return {static_cast<std::byte*>(mapping), bytes};
}

}  // namespace

std::span<std::byte> map_shared_spool(const char* folder, std::size_t bytes,
                                      const spool::Identity& identity) {
  // Names sort by age, so that the recorder meets processes in the order in which they began.
  char path[PATH_MAX];
  const int length = std::snprintf(path, sizeof path, "%s/%020lld-XXXXXX", folder,
                                   static_cast<long long>(identity.created.monotonic_ns));
  const int file = length < PATH_MAX ? mkostemp(path, O_CLOEXEC) : -1;
  if (file < 0) return {};

  bytes = affordable_bytes(folder, file, bytes);
  std::span<std::byte> mapping;
  if (bytes >= spool::min_bytes && flock(file, LOCK_EX | LOCK_NB) == 0 &&
      reserve_blocks(file, bytes)) {
    mapping = map(file, MAP_SHARED, bytes, identity);
  }
  // The mapping keeps the lock, so the job is free to close every descriptor.
  close(file);

  char final_path[PATH_MAX + 16];
  std::snprintf(final_path, sizeof final_path, "%s%s", path,
                mapping.empty() ? spool::failed_extension : spool::ready_extension);
  if (std::rename(path, final_path) == 0) return mapping;
  if (!mapping.empty()) munmap(mapping.data(), mapping.size());
  return {};
}

const spool::Plan* map_plan(const char* folder) {
  const int file = open_control(folder);
  if (file < 0) return nullptr;
  const bool is_whole = lseek(file, 0, SEEK_END) == sizeof(spool::Control);
  void* mapping =
      is_whole ? mmap(nullptr, sizeof(spool::Control), PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  if (mapping == MAP_FAILED) return nullptr;
  const auto* control = static_cast<const spool::Control*>(mapping);
  return control->magic == spool::control_magic ? &control->plan : nullptr;
}

std::span<std::byte> map_private_spool(std::size_t bytes, const spool::Identity& identity) {
  bytes = std::clamp(bytes, spool::min_bytes, spool::max_bytes);
  return map(-1, MAP_PRIVATE | MAP_ANONYMOUS, bytes, identity);
}

}  // namespace stepscope::probe
