#include "collector/probe/identity.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/command_line.h"
#include "collector/probe/spool/arguments.h"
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

std::vector<std::string> words_of_command() {
  std::vector<char> buffer(sizeof(spool::Identity::command));
  const std::span<char> filled = read_file("/proc/self/cmdline", buffer);
  std::vector<std::string> words;
  for (std::string_view rest{filled.data(), filled.size()}; !rest.empty();) {
    words.emplace_back(rest.substr(0, rest.find('\0')));
    rest.remove_prefix(std::min(words.back().size() + 1, rest.size()));
  }
  return words;
}

// A spool can outlive its job, so arguments stay out of it as they stay out of the trace.
std::string describe_command() {
  const std::vector<std::string> words = words_of_command();
  if (spool::count_from_environment(spool::keep_arguments_variable) == 1)
    return base::join_words(words);
  return spool::command_without_arguments(words);
}

}  // namespace

spool::Identity identify_process(bool forked) {
  // A forked child takes its parent's, since it may not allocate yet.
  static std::array<char, sizeof(spool::Identity::command)> command{};
  if (!forked || command[0] == '\0') {
    command = {};
    describe_command().copy(command.data(), command.size());
  }
  const auto placement = spool::placement_from_environment();
  const auto tick_source = choose_tick_source();
  spool::Identity identity{.magic = spool::magic,
                           .pid = getpid(),
                           .rank = placement.rank,
                           .world_size = placement.world_size,
                           .created = spool::read_clock_pair(tick_source),
                           .tick_source = tick_source,
                           .forked = forked};
  std::ranges::copy(command, identity.command);
  return identity;
}

}  // namespace stepscope::probe
