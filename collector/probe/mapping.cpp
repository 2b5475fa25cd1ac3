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

std::size_t affordable_bytes(int file, std::size_t wanted) {
  struct statvfs space{};
  if (fstatvfs(file, &space) == 0 && space.f_blocks > 0) {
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

  bytes = affordable_bytes(file, bytes);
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

std::span<std::byte> map_private_spool(std::size_t bytes, const spool::Identity& identity) {
  bytes = std::clamp(bytes, spool::min_bytes, spool::max_bytes);
  return map(-1, MAP_PRIVATE | MAP_ANONYMOUS, bytes, identity);
}

}  // namespace stepscope::probe
