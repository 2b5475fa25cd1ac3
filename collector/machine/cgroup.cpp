#include "collector/machine/cgroup.h"

#include "base/text.h"

namespace stepscope::machine {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = before(text, "\n");
  text = after(text, "\n").value_or("");
  return line;
}

bool lists(std::string_view names, std::string_view name) {
  return contains(',' + std::string{names} + ',', ',' + std::string{name} + ',');
}

// The lines are "4:cpu,cpuacct:/path", and "0::/path" for version 2, which has no name.
std::optional<std::string_view> path_under(std::string_view name, std::string_view membership) {
  while (!membership.empty()) {
    const std::string_view line = after(take_line(membership), ":").value_or("?");
    if (lists(before(line, ":"), name)) return after(line, ":");
  }
  return std::nullopt;
}

}  // namespace

Cgroup::Cgroup(SystemFiles& files, std::string_view membership) {
  const std::string_view mounts = files.read("/proc/self/mountinfo");
  cpu_ = find("cpu", membership, mounts);
  memory_ = find("memory", membership, mounts);
}

Cgroup::Controller Cgroup::find(std::string_view name, std::string_view membership,
                                std::string_view mounts) {
  Controller controller{.is_version_1 = path_under(name, membership).has_value()};
  const std::optional<std::string_view> path =
      path_under(controller.is_version_1 ? name : "", membership);
  // The lines are "ID PARENT DEVICE ROOT FOLDER OPTIONS... - TYPE SOURCE CONTROLLERS".
  while (path && !mounts.empty() && controller.folders.empty()) {
    std::string_view line = take_line(mounts);
    std::string_view kind = after(line, " - ").value_or("");
    if (take_word(kind) != (controller.is_version_1 ? "cgroup" : "cgroup2")) continue;
    take_word(kind);
    if (controller.is_version_1 && !lists(take_word(kind), name)) continue;
    for (int skipped = 0; skipped < 3; ++skipped) take_word(line);
    const std::string_view root = take_word(line);
    const std::string top{take_word(line)};
    std::string_view below = *path;
    if (root != "/" && !take(below, root)) continue;
    for (; below.size() > 1 && below.front() == '/'; below = below.substr(0, below.rfind('/')))
      controller.folders.push_back(top + std::string{below});
    controller.folders.push_back(top);
  }
  return controller;
}

std::optional<Cgroup::Quota> Cgroup::quota(SystemFiles& files) const {
  std::optional<Quota> least;
  const bool is_old = cpu_.is_version_1;
  for (const std::string& folder : cpu_.folders) {
    // No quota is "-1" or "max".
    const std::string_view text = files.read(folder + (is_old ? "/cpu.cfs_quota_us" : "/cpu.max"));
    const std::int64_t quota_us = number_at(text).value_or(0);
    if (quota_us == 0) continue;
    const std::int64_t period_us =
        (is_old ? number_at(files.read(folder + "/cpu.cfs_period_us")) : number_at(text, 1))
            .value_or(0);
    if (period_us == 0) continue;
    const double cores = static_cast<double>(quota_us) / static_cast<double>(period_us);
    if (least && least->cores < cores) continue;
    const std::int64_t throttled =
        number_at(proc_field(files.read(folder + "/cpu.stat"),
                             is_old ? "throttled_time " : "throttled_usec "))
            .value_or(0);
    least = {cores, is_old ? throttled : std::min(throttled, std::int64_t{1} << 50) * 1000};
  }
  return least;
}

std::optional<Cgroup::Memory> Cgroup::memory(SystemFiles& files) const {
  const std::string_view machine = files.read("/proc/meminfo");
  const std::optional<std::int64_t> total_bytes = bytes_of_field(machine, "MemTotal:");
  const std::optional<std::int64_t> free_bytes = bytes_of_field(machine, "MemAvailable:");
  if (!total_bytes || !free_bytes) return std::nullopt;
  Memory tightest{*total_bytes, *total_bytes - std::min(*free_bytes, *total_bytes)};

  const bool is_old = memory_.is_version_1;
  for (const std::string& folder : memory_.folders) {
    const std::optional<std::int64_t> limit_bytes =
        number_at(files.read(folder + (is_old ? "/memory.limit_in_bytes" : "/memory.max")));
    if (!limit_bytes || *limit_bytes >= *total_bytes) continue;
    std::int64_t used_bytes =
        number_at(files.read(folder + (is_old ? "/memory.usage_in_bytes" : "/memory.current")))
            .value_or(0);
    const std::string_view stat = files.read(folder + "/memory.stat");
    for (const std::string list : {"active_file ", "inactive_file "}) {
      const auto cached_bytes = number_at(proc_field(stat, is_old ? "total_" + list : list));
      used_bytes -= std::min(cached_bytes.value_or(0), used_bytes);
    }
    const Memory own{*limit_bytes, used_bytes};
    if (own.room_bytes() < tightest.room_bytes()) tightest = own;
  }
  return tightest;
}

}  // namespace stepscope::machine
