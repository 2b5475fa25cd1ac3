#include <gmock/gmock.h>

#include <fstream>

#include "tests/support/temporary_folder.h"
#include "trace/store/lockless_files.h"

namespace stepscope::trace {
namespace {

TEST(Locks, TheInnermostMountSaysWhetherTheyReachOtherHosts) {
  const test::TemporaryFolder folder;
  const std::filesystem::path table = folder / "mounts";
  std::ofstream{table} << "/dev/sda1 / ext4 rw 0 0\n"
                          "mds:/fs /one lustre rw,localflock,lazystatfs 0 0\n"
                          "mds:/fs /one/shared lustre rw,flock 0 0\n"
                          "nas:/a /two nfs4 rw,local_lock=none 0 0\n"
                          "nas:/b /three nfs rw,vers=3,nolock,local_lock=all 0 0\n";
  EXPECT_TRUE(keeps_locks_to_itself("/one/run.sqlite", table.c_str()));
  EXPECT_TRUE(keeps_locks_to_itself("/three/job/run.sqlite", table.c_str()));
  EXPECT_FALSE(keeps_locks_to_itself("/one/shared/run.sqlite", table.c_str()));
  EXPECT_FALSE(keeps_locks_to_itself("/one-more/run.sqlite", table.c_str()));
  EXPECT_FALSE(keeps_locks_to_itself("/two/run.sqlite", table.c_str()));
}

}  // namespace
}  // namespace stepscope::trace
