#include "trace/store/lockless_files.h"

#include <mntent.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "trace/store/claim.h"

namespace stepscope::trace {
namespace {

// A reader that was killed on another host holds the writer up for this long.
constexpr Claim::Patience longest_turn{.in_all = std::chrono::seconds{30}, .is_renewed = false};

sqlite3_vfs& plain_vfs() {
  static sqlite3_vfs* const found = sqlite3_vfs_find("unix-none");
  return *found;
}

// Ours of an open database. It lies behind what the plain VFS keeps.
struct Turns {
  static Turns& of(sqlite3_file* file) {
    return *reinterpret_cast<Turns*>(reinterpret_cast<std::byte*>(file) + plain_vfs().szOsFile);
  }

  int first_level_with_turn() const { return is_reader ? SQLITE_LOCK_SHARED : SQLITE_LOCK_PENDING; }

  const char* path;
  bool is_reader;
  const sqlite3_io_methods* plain_methods;
  sqlite3_io_methods methods;
  std::unique_ptr<Claim> turn;
};

int lock(sqlite3_file* file, int level) try {
  Turns& turns = Turns::of(file);
  if (level < turns.first_level_with_turn() || turns.turn || !may_be_written(turns.path))
    return SQLITE_OK;
  turns.turn = Claim::take(claim_path(turns.path, "turn"), longest_turn);
  return turns.turn ? SQLITE_OK : SQLITE_BUSY;
} catch (const std::exception&) {
  // A reader that may not write the folder takes its chance, and can do the trace no harm.
  return SQLITE_OK;
}

int unlock(sqlite3_file* file, int level) {
  Turns& turns = Turns::of(file);
  if (level < turns.first_level_with_turn()) turns.turn.reset();
  return SQLITE_OK;
}

// A reader must not take the journal of a living writer for the remains of a crash, and undo it.
int check_for_writer(sqlite3_file* file, int* has_writer) try {
  const Turns& turns = Turns::of(file);
  *has_writer = turns.is_reader && is_being_written(turns.path) ? 1 : 0;
  return SQLITE_OK;
} catch (const std::exception&) {
  return SQLITE_IOERR_CHECKRESERVEDLOCK;
}

int close_file(sqlite3_file* file) {
  file->pMethods = Turns::of(file).plain_methods;
  std::destroy_at(&Turns::of(file));
  return file->pMethods->xClose(file);
}

int open_file(sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags, int* granted) {
  const int status = plain_vfs().xOpen(&plain_vfs(), path, file, flags, granted);
  if (status != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0 || path == nullptr) return status;
  auto* turns = new (&Turns::of(file)) Turns{.path = path,
                                             .is_reader = (flags & SQLITE_OPEN_READONLY) != 0,
                                             .plain_methods = file->pMethods,
                                             .methods = *file->pMethods};
  turns->methods.xLock = lock;
  turns->methods.xUnlock = unlock;
  turns->methods.xCheckReservedLock = check_for_writer;
  turns->methods.xClose = close_file;
  file->pMethods = &turns->methods;
  return SQLITE_OK;
}

}  // namespace

// Closing a descriptor of our own would drop the locks of this process's other connections. SQLite
// reports ENOLCK as a busy lock, so only errno tells.
bool lacks_locks(sqlite3* connection) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  if (file == nullptr || file->pMethods == nullptr) return false;
  errno = 0;
  if (file->pMethods->xLock(file, SQLITE_LOCK_SHARED) != SQLITE_OK)
    return errno == ENOSYS || errno == ENOLCK || errno == ENOTSUP || errno == EINVAL;
  file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
  return false;
}

bool keeps_locks_to_itself(const std::filesystem::path& file, const char* mount_table) {
  constexpr std::array options{"localflock", "nolock", "local_lock=all", "local_lock=posix",
                               "nobrl"};
  const std::unique_ptr<FILE, int (*)(FILE*)> table{setmntent(mount_table, "re"), endmntent};
  std::error_code unknown;
  const std::string place = std::filesystem::weakly_canonical(file, unknown);
  std::vector<char> text(1 << 16);
  std::size_t longest = 0;
  bool is_so = false;
  for (mntent mount{};
       table && getmntent_r(table.get(), &mount, text.data(), 1 << 16) != nullptr;) {
    const std::string folder = std::filesystem::path{mount.mnt_dir} / "";
    if (!place.starts_with(folder) || folder.size() < longest) continue;
    longest = folder.size();
    is_so = std::ranges::any_of(
        options, [&](const char* each) { return hasmntopt(&mount, each) != nullptr; });
  }
  return is_so;
}

const char* lockless_vfs() {
  static sqlite3_vfs vfs = [] {
    sqlite3_vfs ours = plain_vfs();
    ours.zName = "stepscope-lockless";
    ours.szOsFile += sizeof(Turns);
    ours.xOpen = open_file;
    return ours;
  }();
  [[maybe_unused]] static const int registered = sqlite3_vfs_register(&vfs, 0);
  return vfs.zName;
}

}  // namespace stepscope::trace
