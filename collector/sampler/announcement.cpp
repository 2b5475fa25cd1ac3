#include "collector/sampler/announcement.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/proc_file.h"

namespace stepscope::sampler {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_ancestors = 32;
constexpr std::uintmax_t largest_file = 8192;

}  // namespace

std::vector<pid_t> ancestors_of(pid_t pid) {
  std::vector<pid_t> ancestors;
  std::string buffer;
  while (ancestors.size() < most_ancestors) {
    const ProcFile stat{"/proc/" + std::to_string(pid) + "/stat"};
    pid = static_cast<pid_t>(number_at(stat_fields(stat.read(buffer)), 1).value_or(0));
    if (pid <= 1) break;
    ancestors.push_back(pid);
  }
  return ancestors;
}

std::optional<Announcement> parse_announcement(std::string_view line) {
  std::array<std::int64_t, 7> numbers{};
  std::string_view text;
  for (std::int64_t& number : numbers) {
    const auto word = number_at(take_word(line));
    if (!word || line.empty()) return std::nullopt;
    number = *word;
    if (text.empty()) text = line.substr(1);
  }
  const auto [address, pid, start_ns, is_forked, version, runtime, code_type] = numbers;
  if (pid == 0 || pid > std::numeric_limits<pid_t>::max()) return std::nullopt;
  return Announcement{
      .python = {.pid = static_cast<pid_t>(pid), .start_ns = start_ns, .is_forked = is_forked != 0},
      .addresses = {static_cast<std::uint64_t>(version), static_cast<Address>(runtime),
                    static_cast<Address>(code_type)},
      .own_folder = std::string{line.substr(1)},
      .text = std::string{text},
      .text_address = static_cast<Address>(address)};
}

std::vector<Announcement> take_announcements(const fs::path& folder) {
  std::vector<Announcement> found;
  std::error_code error;
  std::error_code ignored;
  std::string buffer;
  for (fs::directory_iterator file{folder, error}; !error && file != fs::directory_iterator{};
       file.increment(error)) {
    if (file->path().has_extension()) continue;  // It is still being written.
    const bool is_small = file->file_size(ignored) <= largest_file;
    auto announcement = parse_announcement(is_small ? ProcFile{file->path()}.read(buffer) : "");
    fs::remove(file->path(), ignored);
    if (!announcement) continue;
    announcement->python.ancestors = ancestors_of(announcement->python.pid);
    found.push_back(std::move(*announcement));
  }
  std::ranges::sort(found, {}, [](const Announcement& each) { return each.python.start_ns; });
  return found;
}

}  // namespace stepscope::sampler
