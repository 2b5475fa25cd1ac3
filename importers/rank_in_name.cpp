#include "importers/rank_in_name.h"

#include <string>

#include "base/parse_number.h"

namespace stepscope::importers {
namespace {

std::optional<std::int64_t> rank_in(const std::string& name) {
  const std::size_t word = name.rfind("rank");
  if (word == std::string::npos) return std::nullopt;
  // The rank of an adapter is not that of a process.
  const std::string_view before = std::string_view{name}.substr(0, word);
  if (before.ends_with("lora") || before.ends_with("lora_") || before.ends_with("lora-"))
    return std::nullopt;
  std::string_view rest = std::string_view{name}.substr(word + 4);
  if (rest.find_first_of("_-=") == 0) rest.remove_prefix(1);
  return parse_number<std::int32_t>(rest.substr(0, rest.find_first_not_of("0123456789")));
}

}  // namespace

std::optional<std::int64_t> rank_in_name(const std::filesystem::path& path) {
  if (const auto rank = rank_in(path.filename())) return rank;
  const std::string folder = path.parent_path().filename();
  return folder.starts_with("rank") ? rank_in(folder) : std::nullopt;
}

}  // namespace stepscope::importers
