// What the files that people mistake for traces look like. Each answer is a clause for a message,
// as in "this is a zip archive".
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace stepscope::importers {

// From first bytes that none of our inputs has.
std::optional<std::string> foreign_signature(std::string_view head);

// From weaker signs, the name among them, for a file that no format has claimed for certain.
std::optional<std::string> foreign_likeness(const std::filesystem::path& path,
                                            std::string_view head);

// Colour codes and progress bars are text too.
bool is_text(std::string_view head);

}  // namespace stepscope::importers
