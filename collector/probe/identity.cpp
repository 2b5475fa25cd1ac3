#include "collector/probe/identity.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "collector/probe/spool/launcher.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace stepscope::probe {
namespace {

// Returns the part of `buffer` that was filled, which is empty if the file cannot be read.
std::span<char> read_file(const char* path, std::span<char> buffer) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t bytes = read(file, buffer.data(), buffer.size());
  close(file);
  return buffer.first(std::max<ssize_t>(bytes, 0));
}

spool::TickSource choose_tick_source() {
#ifdef __x86_64__
  constexpr unsigned power_management_leaf = 0x8000'0007;
  constexpr unsigned invariant_counter = 1U << 8;
  unsigned ignored = 0;
  unsigned features = 0;
  __get_cpuid(power_management_leaf, &ignored, &ignored, &ignored, &features);

  // The kernel withdraws the counter from this list if it finds the cores out of step.
  char buffer[256];
  const auto list =
      read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource", buffer);
  const bool trusted = list.empty() || std::string_view{list.data(), list.size()}.find("tsc ") !=
                                           std::string_view::npos;
  if ((features & invariant_counter) != 0 && trusted) return spool::TickSource::cycle_counter;
#endif
  return spool::TickSource::monotonic_ns;
}

}  // namespace

spool::Identity identify_process(bool forked) {
  const auto placement = spool::placement_from_environment();
  const auto tick_source = choose_tick_source();
  spool::Identity identity{.magic = spool::magic,
                           .pid = getpid(),
                           .rank = placement.rank,
                           .world_size = placement.world_size,
                           .created = spool::read_clock_pair(tick_source),
                           .tick_source = tick_source,
                           .forked = forked};
  const auto command = read_file("/proc/self/cmdline", identity.command);
  if (!command.empty()) std::ranges::replace(command.first(command.size() - 1), '\0', ' ');
  return identity;
}

}  // namespace stepscope::probe
