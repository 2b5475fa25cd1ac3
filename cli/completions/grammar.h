// What may follow `stepscope`, as the commands declare it, and the shells' scripts for that.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stepscope::cli::completions {

struct Option {
  std::vector<std::string> names;  // With their dashes.
  std::string help;
  bool takes_value = false;
  std::vector<std::string> choices;  // With none, files are offered.
};

struct Syntax {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<std::string> choices;  // For the positional arguments.
  bool takes_command_line = false;
};

using Grammar = std::vector<Syntax>;

Grammar read_grammar();

std::string joined(const std::vector<std::string>& words, std::string_view between = " ");
// Puts a backslash before each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special);

std::string bash_script(const Grammar& grammar);
std::string zsh_script(const Grammar& grammar);
std::string fish_script(const Grammar& grammar);

}  // namespace stepscope::cli::completions
