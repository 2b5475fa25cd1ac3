// What `record` runs in a process of its own when its job stands still. It is no command for users.
#pragma once

#include <filesystem>
#include <string_view>

namespace stepscope::cli {

constexpr std::string_view tell_hang_word = "--tell-hang";

// Prints the verdict on that trace's job to standard error. Returns 0, or 1 if there is no hang.
int tell_hang(const std::filesystem::path& trace);

}  // namespace stepscope::cli
