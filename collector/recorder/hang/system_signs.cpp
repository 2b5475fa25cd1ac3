#include "collector/recorder/hang/system_signs.h"

#include <sys/syscall.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/proc_file.h"

namespace stepscope::recorder {
namespace {

constexpr std::size_t most_helpers = 256;
constexpr std::int64_t least_bytes_a_call = 256;
constexpr std::int64_t least_written_bytes = 1024;
constexpr std::int64_t ns_a_byte = 1000;  // A megabyte a second.
constexpr std::int64_t parts_of_busy_core = 5;

std::string folder_of(std::int64_t pid) { return "/proc/" + std::to_string(pid); }
std::string folder_of(std::int64_t pid, std::int64_t tid) {
  return folder_of(pid) + "/task/" + std::to_string(tid);
}

std::string text_of(const std::string& path) {
  std::string buffer;
  return std::string{ProcFile{path}.read(buffer)};
}

void add_traffic(const std::string& folder, Effort::Traffic& reads, Effort::Traffic& writes) {
  const std::string text = text_of(folder + "/io");
  const auto count = [&](const char* key) { return number_at(proc_field(text, key)).value_or(0); };
  reads = {reads.bytes + count("rchar:"), reads.calls + count("syscr:")};
  writes = {writes.bytes + count("wchar:"), writes.calls + count("syscw:")};
}

// With that of the children that it has waited for.
std::int64_t cpu_ns_of(pid_t pid) {
  const std::string text = text_of(folder_of(pid) + "/stat");
  std::int64_t ticks = 0;
  for (const int place : {11, 12, 13, 14}) ticks += number_at(stat_fields(text), place).value_or(0);
  return ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK));
}

bool has_moved(const Effort::Traffic& earlier, const Effort::Traffic& later, std::int64_t least) {
  const std::int64_t bytes = later.bytes - earlier.bytes;
  return bytes >= std::max(least, least_written_bytes) &&
         bytes / least_bytes_a_call >= later.calls - earlier.calls;
}

}  // namespace

Effort read_effort(pid_t pid, std::int64_t loop_tid, const std::set<pid_t>& watched,
                   std::int64_t now_ns) {
  Effort effort{.time_ns = now_ns};
  add_traffic(folder_of(pid, loop_tid), effort.loop_reads, effort.loop_writes);
  add_traffic(folder_of(pid), effort.others, effort.others);
  std::vector<std::string> parents{folder_of(pid, loop_tid)};
  for (std::size_t next = 0; next < parents.size(); ++next) {
    const std::string children = text_of(parents[next] + "/children");
    std::string_view rest = children;
    while (const auto number = number_at(take_word(rest))) {
      const auto child = static_cast<pid_t>(*number);
      if (watched.contains(child) || parents.size() > most_helpers) continue;
      effort.helpers_cpu_ns += cpu_ns_of(child);
      add_traffic(folder_of(child), effort.others, effort.others);
      parents.push_back(folder_of(child, child));
    }
  }
  return effort;
}

Sign sign_between(const Effort& earlier, const Effort& later) {
  const std::int64_t elapsed_ns = later.time_ns - earlier.time_ns;
  const std::int64_t much = elapsed_ns / ns_a_byte;
  if (has_moved(earlier.loop_reads, later.loop_reads, much) ||
      has_moved(earlier.loop_writes, later.loop_writes, much)) {
    return Sign::progress;
  }
  const bool is_busy =
      has_moved(earlier.loop_writes, later.loop_writes, 0) ||
      has_moved(earlier.others, later.others, much) ||
      later.helpers_cpu_ns - earlier.helpers_cpu_ns > elapsed_ns / parts_of_busy_core;
  return is_busy ? Sign::busy : Sign::none;
}

bool is_stopped(pid_t pid) {
  const std::string text = text_of(folder_of(pid) + "/stat");
  std::string_view fields = stat_fields(text);
  const std::string_view state = take_word(fields);
  return state == "T" || state == "t";
}

Sign sign_of_prompt(pid_t pid, std::int64_t tid) {
  const std::string text = text_of(folder_of(pid, tid) + "/syscall");
  std::string_view rest = text;
  const auto call = number_at(take_word(rest));
  const std::string_view first = take_word(rest);
  // The readline library selects among the first 1 descriptors.
  if (!(call == SYS_read && first == "0x0") && !(call == SYS_pselect6 && first == "0x1"))
    return Sign::none;
  std::error_code unknown;
  const std::string input = std::filesystem::read_symlink(folder_of(pid) + "/fd/0", unknown);
  return input.starts_with("/dev/") ? Sign::progress : Sign::busy;
}

}  // namespace stepscope::recorder
