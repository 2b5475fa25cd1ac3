#include "collector/machine/machine_watch.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <cmath>
#include <ranges>

#include "base/parse_number.h"
#include "collector/probe/spool/clock.h"
#include "collector/probe/spool/gpu_keys.h"
#include "trace/model/process_facts.h"

namespace stepscope::machine {
namespace {

using trace::HealthCause;

constexpr std::int64_t second_ns = 1'000'000'000;
constexpr std::int64_t longest_read_period_ns = second_ns;
constexpr std::int64_t longest_write_period_ns = 60 * second_ns;
// Workers are many, and so are written up to this many times more rarely.
constexpr std::int64_t most_worker_stretch = 8;
constexpr std::int64_t most_saved_cpu_ns = 30'000'000;
// A walk keeps its process from mapping memory meanwhile.
constexpr std::int64_t shortest_walk_period_ns = 2 * second_ns;

constexpr const char* no_process =
    "CPU time and memory are not recorded: the processes' files in /proc may not be read";
constexpr const char* no_schedule =
    "waits for a core are not recorded: this kernel has no /proc/PID/schedstat";

std::optional<std::int64_t> free_bytes_in(const std::string& folder) {
  struct statvfs space{};
  if (statvfs(folder.c_str(), &space) != 0) return std::nullopt;
  return static_cast<std::int64_t>(space.f_bavail * space.f_frsize);
}

}  // namespace

void MachineWatch::Allowance::run_if_due(std::int64_t now_ns, const std::function<void()>& work) {
  if (now_ns < due_ns) return;
  const std::int64_t start_ns = spool::read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  work();
  const std::int64_t cost_ns = spool::read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
  const std::int64_t earliest_ns = now_ns - most_saved_cpu_ns * parts_of_a_core;
  due_ns = std::max(due_ns.value_or(earliest_ns), earliest_ns) + cost_ns * parts_of_a_core;
}

MachineWatch::MachineWatch(trace::Sink& sink, WatchOptions options)
    : sink_{&sink}, options_{std::move(options)}, files_{options_.root} {}

trace::Source& MachineWatch::source_of(const Watched& each) const {
  return sink_->catalog().sources[each.subject.source];
}

bool MachineWatch::is_worker(const Watched& each) const {
  return trace::is_loader_worker(source_of(each));
}

void MachineWatch::add(Subject subject) {
  const ProcessReader reader{subject.process};
  const trace::SourceId source = subject.source;
  watched_.emplace(source, Watched{.subject = std::move(subject), .reader = reader});
}

void MachineWatch::remove(trace::SourceId source) {
  auto node = watched_.extract(source);
  if (node && node.mapped().read_ns)
    node.mapped().writer.write(*sink_, node.mapped().subject.thread(), true);
}

// 50 ms at first, 0.4 s after 100 s, 3.6 s after an hour, and a minute from the first day on.
std::int64_t MachineWatch::write_period_ns(std::int64_t now_ns) const {
  const double age_s = static_cast<double>(now_ns - born_ns_.value_or(now_ns)) / second_ns;
  const double period_s = std::max(std::sqrt(age_s) / 25, age_s / 1000);
  return std::min(static_cast<std::int64_t>(period_s * second_ns), longest_write_period_ns);
}

void MachineWatch::poll(std::int64_t now_ns) {
  if (watched_.empty()) return;
  if (!has_seen_steps_) {
    has_seen_steps_ = std::ranges::any_of(watched_ | std::views::values, [&](const Watched& each) {
      return !source_of(each).step_sources.empty();
    });
    if (has_seen_steps_) rounds_.due_ns.reset();
    if (has_seen_steps_ || !born_ns_) born_ns_ = now_ns;
  }
  const std::int64_t period_ns = std::min(write_period_ns(now_ns), longest_read_period_ns);
  // Polls come at a pace of their own, and one that is a little early will do.
  if (read_ns_ && now_ns - *read_ns_ < period_ns - period_ns / 4) return;
  rounds_.run_if_due(now_ns, [&] { read_all(now_ns); });
  count_shared_pages(now_ns);
}

void MachineWatch::read_all(std::int64_t now_ns) {
  std::vector<CoreLedger::Use> job;
  for (Watched& each : watched_ | std::views::values) {
    read_process(each, now_ns);
    job.push_back({&each.reader.allowed_cores(), each.gained_cpu_ns});
  }
  read_surroundings(now_ns, job);
  read_ns_ = now_ns;

  const std::int64_t period_ns = write_period_ns(now_ns);
  const std::int64_t stretch = std::min(period_ns / (second_ns / 4) + 1, most_worker_stretch);
  for (Watched& each : watched_ | std::views::values) {
    if (each.read_ns != now_ns) continue;
    read_gpus(each, now_ns);
    const std::int64_t own_ns = period_ns * (is_worker(each) ? stretch : 1);
    if (each.written_ns && now_ns - *each.written_ns < own_ns - own_ns / 4) continue;
    each.writer.write(*sink_, each.subject.thread(), false);
    each.written_ns = now_ns;
  }
}

void MachineWatch::read_process(Watched& each, std::int64_t now_ns) {
  Readings readings;
  const std::int64_t cpu_before_ns = each.reader.cpu_ns();
  const std::string folder = "/proc/" + std::to_string(each.reader.process().pid);
  each.gained_cpu_ns = 0;
  if (!each.reader.read(files_, now_ns - each.read_ns.value_or(now_ns), readings)) {
    // One that has merely ended is no omission.
    const auto pid = static_cast<pid_t>(each.reader.process().pid);
    if (!each.read_ns && files_.read(folder + "/stat").empty() && getpgid(pid) >= 0)
      omit(each, HealthCause::machine_not_recorded, no_process);
    return;
  }
  if (!each.reader.has_schedule()) omit(each, HealthCause::machine_not_recorded, no_schedule);
  each.gained_cpu_ns = each.reader.cpu_ns() - cpu_before_ns;
  if (!each.read_ns) {
    each.gained_cpu_ns = std::min(each.gained_cpu_ns, now_ns - read_ns_.value_or(now_ns));
    each.counted_ns = now_ns;
  }
  // A process may be moved to another cgroup at any time.
  if (!is_worker(each)) each.membership = files_.read(folder + "/cgroup");
  each.writer.hold(std::max<std::int64_t>(now_ns - each.subject.origin_ns, 0), readings);
  each.read_ns = now_ns;
}

void MachineWatch::read_surroundings(std::int64_t now_ns, std::span<const CoreLedger::Use> job) {
  const IdleTimes idle_before = std::exchange(idle_, read_idle_times(files_));
  const std::int64_t recorder_before_ns =
      std::exchange(recorder_ns_, spool::read_clock_ns(CLOCK_PROCESS_CPUTIME_ID));
  std::map<std::string, Readings> limits;
  for (Watched& each : watched_ | std::views::values) {
    if (each.read_ns != now_ns || is_worker(each)) continue;
    // Inside the job's process, our time is part of the job's.
    const bool is_apart = read_ns_ && each.reader.process().pid != getpid();
    Readings readings = limits_of(each, limits);
    each.cores.add(each.reader.allowed_cores(),
                   {.duration_ns = now_ns - read_ns_.value_or(now_ns),
                    .idle_before = idle_before,
                    .idle_after = idle_,
                    .job = job,
                    .recorder_ns = is_apart ? recorder_ns_ - recorder_before_ns : 0},
                   readings);
    // Helpers that only wait would each repeat what the loop's process has.
    if (each.gained_cpu_ns > 0 || !each.written_ns || !source_of(each).step_sources.empty())
      each.writer.hold(std::max<std::int64_t>(now_ns - each.subject.origin_ns, 0), readings);
  }
}

const Readings& MachineWatch::limits_of(const Watched& each,
                                        std::map<std::string, Readings>& known) {
  const auto [found, is_new] = known.try_emplace(each.membership);
  Readings& readings = found->second;
  if (!is_new) return readings;
  const Cgroup& cgroup =
      cgroups_.try_emplace(each.membership, files_, each.membership).first->second;
  if (const auto quota = cgroup.quota(files_)) {
    readings.add(Counter::cpu_quota, quota->cores);
    readings.add(Counter::quota_throttled_time, quota->throttled_ns);
  }
  if (const auto memory = cgroup.memory(files_)) {
    readings.add(Counter::memory_limit, memory->limit_bytes);
    readings.add(Counter::memory_used, memory->used_bytes);
  }
  readings.add(Counter::shm_free, free_bytes_in(files_.path_of("/dev/shm")));
  return readings;
}

void MachineWatch::read_gpus(Watched& each, std::int64_t now_ns) {
  const std::map<std::string, std::string>& metadata = source_of(each).metadata;
  const std::string_view gpu_used_key = spool::gpu_used_key;
  for (auto used = metadata.lower_bound(std::string{gpu_used_key});
       used != metadata.end() && used->first.starts_with(gpu_used_key); ++used) {
    const std::string number = used->first.substr(gpu_used_key.size());
    const std::optional<std::uint16_t> index = parse_number<std::uint16_t>(number);
    const auto uuid = metadata.find(spool::gpu_uuid_key + number);
    if (!index || uuid == metadata.end()) continue;
    if (!gpus_) gpus_ = std::make_unique<GpuWatch>(options_.nvml_library);
    gpus_->set_period(std::chrono::nanoseconds{write_period_ns(now_ns)});
    GpuWatch::Latest latest = gpus_->latest(uuid->second);
    if (!latest.problem.empty()) {
      omit(each, HealthCause::gpu_health_not_recorded,
           "the GPU's clocks and power are not recorded: " + latest.problem);
    }
    for (Reading& reading : latest.readings) reading.gpu = *index;
    each.writer.hold(std::max<std::int64_t>(latest.monotonic_ns - each.subject.origin_ns, 0),
                     latest.readings);
  }
}

void MachineWatch::count_shared_pages(std::int64_t now_ns) {
  Watched* oldest = nullptr;
  for (Watched& each : watched_ | std::views::values) {
    if (!each.reader.process().is_forked || each.read_ns != now_ns) continue;
    if (oldest == nullptr || each.counted_ns < oldest->counted_ns) oldest = &each;
  }
  if (oldest == nullptr || now_ns - oldest->counted_ns < shortest_walk_period_ns) return;
  walks_.run_if_due(now_ns, [&] {
    oldest->reader.count_shared_pages(files_);
    oldest->counted_ns = now_ns;
  });
}

// Each rank's health has it, and the user hears of it once.
void MachineWatch::omit(const Watched& each, HealthCause cause, const std::string& message) {
  const bool is_told =
      std::ranges::any_of(omitted_, [&](const auto& old) { return old.first == cause; });
  if (!omitted_.emplace(cause, source_of(each).rank).second) return;
  source_of(each).note(cause, 1, message);
  if (!is_told && options_.tell_omission) options_.tell_omission(message);
}

std::string why_unreadable() {
  SystemFiles files;
  ProcessReader reader{{.pid = getpid()}};
  if (Readings readings; !reader.read(files, 0, readings)) return no_process;
  return reader.has_schedule() ? "" : no_schedule;
}

}  // namespace stepscope::machine
