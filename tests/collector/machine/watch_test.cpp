#include <unistd.h>

#include "tests/collector/machine/made_up_machine.h"

namespace stepscope::machine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(MadeUpMachine, TimesAddUpOverThreadsThatComeAndGo) {
  watch_process(10);
  poll_after(0);
  set_thread(10, 10, 40, 10);
  set_thread(10, 11, 30, 20);
  poll_after(100);
  std::filesystem::remove_all(folder / "proc/10/task/11");
  set_thread(10, 10, 50, 15);
  // A thread that was never seen has used 120 ms.
  set_process(10, {.user_ticks = 20});
  poll_after(100);
  EXPECT_THAT(values_of(Counter::cpu_time), ElementsAre(0, 70e6, 200e6));
  EXPECT_THAT(values_of(Counter::run_queue_delay), ElementsAre(0, 30e6, 35e6));
  EXPECT_THAT(values_of(Counter::loop_run_queue_delay), ElementsAre(0, 10e6, 15e6));
  EXPECT_THAT(values_of(Counter::threads), ElementsAre(1, 2, 1));
  EXPECT_THAT(values_of(Counter::busy_threads), ElementsAre(2, 1));
  EXPECT_EQ(model->catalog[samples_of(Counter::cpu_time).at(0).unit], "ns");
}

TEST_F(MadeUpMachine, TheBusiestThreadIsTheLoopWhileTheMainOneSleeps) {
  watch_process(10);
  poll_after(0);
  set_thread(10, 11, 60, 40);
  poll_after(100);
  EXPECT_THAT(values_of(Counter::loop_run_queue_delay), ElementsAre(0, 40e6));
}

TEST_F(MadeUpMachine, OnlyChangesAreWrittenAndAPauseKeepsItsEnd) {
  watch_process(10);
  for (int round = 0; round < 5; ++round) poll_after(100);
  set_thread(10, 10, 0, 50);
  poll_after(100);
  EXPECT_THAT(values_of(Counter::own_memory), ElementsAre(100 * mib));
  const auto delays = samples_of(Counter::run_queue_delay);
  ASSERT_EQ(delays.size(), 3);
  EXPECT_EQ(delays[1].value, 0);
  EXPECT_EQ(delays[2].time_ns - delays[1].time_ns, 100 * ms);
}

TEST_F(MadeUpMachine, AForkedWorkerOwnsOnlyItsPrivatePages) {
  const trace::SourceId worker = watch_process(10, true);
  builder.catalog().sources[worker].metadata["loader_worker"] = "0";
  poll_after(0);
  set_process(10, {.anonymous_mib = 110});
  write("proc/10/smaps_rollup", "Private_Dirty: 40960 kB\nAnonymous: 112640 kB\n");
  poll_after(3000);
  poll_after(1000);
  EXPECT_THAT(values_of(Counter::own_memory), ElementsAre(0, 10 * mib, 40 * mib));
  EXPECT_THAT(values_of(Counter::memory_limit), IsEmpty());
}

TEST_F(MadeUpMachine, TheAllowedCoresTimeIsDividedAmongTheJobAndOthers) {
  watch_process(10);
  watch_process(20);
  set_process(20, {.cores = "1-2"});
  poll_after(0);
  set_thread(10, 10, 40'000, 0);
  set_thread(20, 20, 60'000, 0);
  set_idle({1000, 2000, 0, 10'000});
  poll_after(100'000);
  EXPECT_THAT(values_of(Counter::allowed_cores), ElementsAre(2));
  EXPECT_THAT(values_of(Counter::machine_cores), ElementsAre(4));
  EXPECT_THAT(values_of(Counter::idle_time), ElementsAre(0, 30e9));
  EXPECT_THAT(values_of(Counter::machine_idle_time), ElementsAre(0, 130e9));
  EXPECT_THAT(values_of(Counter::job_cpu_time), ElementsAre(0, 70e9));
  EXPECT_NEAR(
      values_of(Counter::others_cpu_time).back() + values_of(Counter::recorder_cpu_time).back(),
      100e9, 1);
}

TEST_F(MadeUpMachine, ThreadsThatAreBoundToACoreEachCountTogether) {
  watch_process(10);
  set_process(10, {.cores = "0"});
  set_thread(10, 11, 50, 0);
  write("proc/10/task/11/status", "Cpus_allowed_list:\t3\n");
  poll_after(0);
  EXPECT_THAT(values_of(Counter::allowed_cores), ElementsAre(2));
}

TEST_F(MadeUpMachine, AParentsLimitsBindInVersion2) {
  watch_process(10);
  write("proc/10/cgroup", "0::/pod/job\n");
  write("proc/self/mountinfo", "1 2 0:3 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/pod/job/memory.max", "2147483648\n");
  write("sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
  write("sys/fs/cgroup/pod/cpu.stat", "nr_throttled 3\nthrottled_usec 2500\n");
  write("sys/fs/cgroup/pod/memory.max", "3221225472\n");
  write("sys/fs/cgroup/pod/memory.current", "3221225472\n");
  write("sys/fs/cgroup/pod/memory.stat", "inactive_file 536870912\nactive_file 536870912\n");
  poll_after(0);
  EXPECT_THAT(values_of(Counter::cpu_quota), ElementsAre(1.5));
  EXPECT_THAT(values_of(Counter::quota_throttled_time), ElementsAre(2.5e6));
  EXPECT_THAT(values_of(Counter::memory_limit), ElementsAre(3072 * mib));
  EXPECT_THAT(values_of(Counter::memory_used), ElementsAre(2048 * mib));
}

TEST_F(MadeUpMachine, AContainerSeesItsOwnCgroupAtTheTopInVersion1) {
  watch_process(10);
  write("proc/10/cgroup", "5:cpuset:/\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n");
  write("proc/self/mountinfo",
        "1 2 0:3 / /c/cpuset rw - cgroup cgroup rw,cpuset\n"
        "1 2 0:3 /docker/a /c/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "1 2 0:3 /docker/a /c/memory rw - cgroup cgroup rw,memory\n");
  write("c/cpu/cpu.cfs_quota_us", "50000\n");
  write("c/cpu/cpu.cfs_period_us", "100000\n");
  write("c/cpu/cpu.stat", "throttled_time 7000\n");
  write("c/memory/memory.limit_in_bytes", "9223372036854771712\n");
  poll_after(0);
  EXPECT_THAT(values_of(Counter::cpu_quota), ElementsAre(0.5));
  EXPECT_THAT(values_of(Counter::quota_throttled_time), ElementsAre(7000));
  EXPECT_THAT(values_of(Counter::memory_limit), ElementsAre(8192 * mib));
  EXPECT_THAT(values_of(Counter::memory_used), ElementsAre(2048 * mib));
}

TEST_F(MadeUpMachine, AnotherProcessWithThePidIsNotRead) {
  watch_process(10);
  poll_after(0);
  set_process(10, {.anonymous_mib = 900, .start_ticks = 8});
  poll_after(100);
  EXPECT_THAT(values_of(Counter::own_memory), ElementsAre(100 * mib));
  EXPECT_THAT(told, IsEmpty());
}

TEST_F(MadeUpMachine, HiddenProcessesAreToldOfOnce) {
  for (const int pid : {getpid(), getppid()}) {
    watch_process(pid);
    std::filesystem::remove_all(folder / ("proc/" + std::to_string(pid)));
  }
  for (int round = 0; round < 3; ++round) poll_after(100);
  EXPECT_THAT(told, ElementsAre(HasSubstr("may not be read")));
  EXPECT_EQ(builder.catalog().sources.begin()->health.at(0).cause,
            trace::HealthCause::machine_not_recorded);
}

TEST_F(MadeUpMachine, WithoutTheSchedulersTimesTheRestIsRecorded) {
  watch_process(10);
  write("proc/10/task/10/schedstat", "-1 x 99999999999999999999999");
  write("proc/stat", "cpu 1\ncpu99999999 1\ncpux");
  poll_after(0);
  EXPECT_THAT(told, ElementsAre(HasSubstr("schedstat")));
  EXPECT_THAT(values_of(Counter::run_queue_delay), IsEmpty());
  EXPECT_THAT(values_of(Counter::own_memory), ElementsAre(100 * mib));
}

TEST_F(MadeUpMachine, AnOldRunIsWrittenOnceAMinuteUntilItsFirstStep) {
  const trace::SourceId source = watch_process(10);
  poll_after(0);
  now_ns += 86'400'000 * ms;
  std::int64_t cpu_ms = 0;
  const auto work = [&](int rounds, std::int64_t each_ms) {
    for (int round = 0; round < rounds; ++round) {
      set_thread(10, 10, cpu_ms += each_ms, 0);
      poll_after(each_ms);
    }
  };
  work(180, 1000);
  builder.catalog().sources[source].step_sources = {{"optimizer", 1}};
  work(10, 50);
  EXPECT_EQ(values_of(Counter::cpu_time).size(), 1 + 4 + 10);
}

}  // namespace
}  // namespace stepscope::machine
