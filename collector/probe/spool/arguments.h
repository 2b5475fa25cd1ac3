#pragma once

#include <unistd.h>

#include <string>
#include <vector>

#include "base/command_line.h"

namespace stepscope::spool {

// `stepscope record` sets this to 1 if the spools below it may hold arguments, and else to 0.
constexpr const char* keep_arguments_variable = "STEPSCOPE_KEEP_ARGUMENTS";

// A process that sets its title, as with setproctitle, has a whole line for its first word.
inline std::string command_without_arguments(const std::vector<std::string>& words) {
  const bool has_title = !words.empty() && words[0].find(' ') != std::string::npos &&
                         access(words[0].c_str(), F_OK) != 0;
  return has_title ? base::without_arguments(words[0]) : base::program_and_script(words);
}

}  // namespace stepscope::spool
