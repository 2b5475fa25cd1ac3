#include "viewer/model/python/source_file.h"

#include <sys/stat.h>

#include <fstream>

#include "outline/printable.h"
#include "trace/model/clock.h"

namespace stepscope::viewer {
namespace {

constexpr std::int64_t most_bytes = 4 << 20;
constexpr std::size_t longest_line = 400;

std::string drawable(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::string text;
  for (const char each : line.substr(0, longest_line))
    text += each == '\t' ? std::string_view{"    "} : std::string_view{&each, 1};
  return outline::printable(text);
}

}  // namespace

SourceFile read_source_file(std::string_view name, std::optional<std::int64_t> trace_unix_ns) {
  const std::string path{name};
  struct stat status{};
  if (!name.ends_with(".py") || name.find('\0') != std::string_view::npos ||
      stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > most_bytes) {
    return {};
  }
  SourceFile source{.is_newer = trace::is_unix_time(trace_unix_ns.value_or(0)) &&
                                status.st_mtime > trace_unix_ns.value_or(0) / 1'000'000'000};
  std::ifstream file{path};
  for (std::string line; std::getline(file, line);) source.lines.push_back(drawable(line));
  return source;
}

}  // namespace stepscope::viewer
