#include "collector/machine/process_reader.h"

#include <filesystem>
#include <set>

#include "base/parse_number.h"
#include "base/text.h"

namespace stepscope::machine {
namespace {

// Places in a `stat` file, counted from the state.
constexpr int user_time_place = 11;
constexpr int system_time_place = 12;
constexpr int start_time_place = 19;

// A thread is busy if it runs, or is ready to, for one part in so many of the time.
constexpr std::int64_t busy_parts = 20;
constexpr std::string_view allowed_key = "Cpus_allowed_list:";

std::optional<std::int64_t> anonymous_bytes(std::string_view status) {
  const std::optional<std::int64_t> resident = bytes_of_field(status, "RssAnon:");
  if (!resident) return std::nullopt;
  return *resident + bytes_of_field(status, "VmSwap:").value_or(0);
}

}  // namespace

Cores parse_cores(std::string_view list) {
  Cores cores;
  for (list = trimmed(list); !list.empty(); list = after(list, ",").value_or("")) {
    const std::string_view range = before(list, ",");
    const auto first = parse_number<std::size_t>(before(range, "-"));
    const auto last = parse_number<std::size_t>(after(range, "-").value_or(range));
    if (!first || !last) return {};
    for (std::size_t core = *first; core <= std::min(*last, cores.size() - 1); ++core)
      cores.set(core);
  }
  return cores;
}

void ProcessReader::Schedule::add(const Schedule& more) {
  cpu_ns += more.cpu_ns;
  delay_ns += more.delay_ns;
  slices += more.slices;
}

ProcessReader::ProcessReader(const Process& process)
    : process_{process}, folder_{"/proc/" + std::to_string(process.pid)} {
  if (!process.is_forked) inherited_bytes_ = 0;
}

bool ProcessReader::read(SystemFiles& files, std::int64_t elapsed_ns, Readings& readings) {
  const std::string_view stat = stat_fields(files.read(folder_ + "/stat"));
  const std::optional<std::int64_t> start_ticks = number_at(stat, start_time_place);
  // Another process may have got its pid.
  if (!start_ticks || *start_ticks != start_ticks_.value_or(*start_ticks)) return false;
  start_ticks_ = start_ticks;
  const std::int64_t system_ns = ns_of_ticks(number_at(stat, system_time_place));
  const std::int64_t total_ns = ns_of_ticks(number_at(stat, user_time_place)) + system_ns;

  const std::string_view status = files.read(folder_ + "/status");
  // One that is ending has given up its memory.
  if (!bytes_of_field(status, "VmRSS:")) return false;
  read_memory(status, readings);
  allowed_ = parse_cores(proc_field(status, allowed_key));
  read_threads(files, elapsed_ns, readings);
  unseen_cpu_ns_ = std::max(unseen_cpu_ns_, total_ns - all_.cpu_ns);
  readings.add(Counter::cpu_time, cpu_ns());
  readings.add(Counter::system_time, system_ns);
  readings.add(Counter::storage_read,
               number_at(proc_field(files.read(folder_ + "/io"), "read_bytes:")));
  return true;
}

void ProcessReader::read_memory(std::string_view status, Readings& readings) {
  const auto without_spool = [&](std::optional<std::int64_t> bytes, bool has_it) {
    if (bytes && has_it) bytes = std::max<std::int64_t>(*bytes - process_.spool_bytes, 0);
    return bytes;
  };
  if (const std::optional<std::int64_t> anonymous = anonymous_bytes(status)) {
    // A child is first read just after its fork, when next to nothing is its own.
    inherited_bytes_ = std::min(inherited_bytes_.value_or(*anonymous), *anonymous);
    readings.add(Counter::own_memory,
                 without_spool(*anonymous - *inherited_bytes_, process_.has_private_spool));
  }
  readings.add(Counter::reserved_memory, bytes_of_field(status, "VmData:"));
  readings.add(Counter::shared_memory,
               without_spool(bytes_of_field(status, "RssShmem:"), !process_.has_private_spool));
  readings.add(Counter::peak_resident_memory, without_spool(read_peak(status), true));
}

// Until the process passes a peak that it had before the recording, only our readings tell.
std::optional<std::int64_t> ProcessReader::read_peak(std::string_view status) {
  const std::optional<std::int64_t> peak = bytes_of_field(status, "VmHWM:");
  if (!process_.has_begun_earlier || !peak) return peak;
  if (!earlier_peak_bytes_) earlier_peak_bytes_ = peak;
  seen_peak_bytes_ = std::max(seen_peak_bytes_, bytes_of_field(status, "VmRSS:").value_or(0));
  return peak > earlier_peak_bytes_ ? *peak : seen_peak_bytes_;
}

void ProcessReader::count_shared_pages(SystemFiles& files) {
  const std::string_view pages = files.read(folder_ + "/smaps_rollup");
  const std::optional<std::int64_t> anonymous = bytes_of_field(pages, "Anonymous:");
  const std::optional<std::int64_t> own = bytes_of_field(pages, "Private_Dirty:");
  if (anonymous && own) inherited_bytes_ = std::max<std::int64_t>(*anonymous - *own, 0);
}

void ProcessReader::read_threads(SystemFiles& files, std::int64_t elapsed_ns, Readings& readings) {
  std::map<std::int64_t, Thread> threads;
  Schedule main;
  Schedule busiest;
  std::int64_t busy = 0;
  const bool may_be_bound = allowed_.count() == 1 || allowed_.count() == 2;  // One core's threads.
  std::error_code error;
  for (std::filesystem::directory_iterator each{files.path_of(folder_ + "/task"), error};
       each != std::filesystem::directory_iterator{}; each.increment(error)) {
    const std::string name = each->path().filename();
    const std::optional<std::int64_t> tid = number_at(name);
    if (!tid) continue;
    Thread& thread = threads[*tid] = std::move(threads_[*tid]);
    const std::string folder = folder_ + "/task/" + name;
    const std::string_view text = files.read(folder + "/schedstat");
    const auto gain = [&](int place, std::int64_t seen) {
      constexpr std::int64_t most = std::int64_t{1} << 55;  // A year.
      return std::clamp<std::int64_t>(number_at(text, place).value_or(0) - seen, 0, most);
    };
    const Schedule gained{gain(0, thread.seen.cpu_ns), gain(1, thread.seen.delay_ns),
                          gain(2, thread.seen.slices)};
    thread.seen.add(gained);
    all_.add(gained);
    if (*tid == process_.pid) main = gained;
    if (gained.ready_ns() > busiest.ready_ns()) busiest = gained;
    if (gained.ready_ns() <= elapsed_ns / busy_parts) continue;
    ++busy;
    if (may_be_bound && *tid != process_.pid)
      thread.allowed = proc_field(files.read(folder + "/status"), allowed_key);
  }
  threads_ = std::move(threads);
  if (may_be_bound) {
    std::set<std::string_view> lists;
    for (const auto& [tid, thread] : threads_) lists.insert(thread.allowed);
    for (const std::string_view list : lists) allowed_ |= parse_cores(list);
  }
  loop_.add(main.ready_ns() >= busiest.ready_ns() / busy_parts ? main : busiest);

  readings.add(Counter::threads, std::ssize(threads_));
  if (!has_schedule()) return;
  if (elapsed_ns > 0) readings.add(Counter::busy_threads, busy);
  readings.add(Counter::run_queue_delay, all_.delay_ns);
  readings.add(Counter::time_slices, all_.slices);
  readings.add(Counter::loop_cpu_time, loop_.cpu_ns);
  readings.add(Counter::loop_run_queue_delay, loop_.delay_ns);
}

}  // namespace stepscope::machine
