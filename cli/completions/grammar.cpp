#include "cli/completions/grammar.h"

#include <sstream>

#include "cli/command.h"

namespace stepscope::cli::completions {
namespace {

class SyntaxReader final : public Arguments {
 public:
  explicit SyntaxReader(Syntax& syntax) : syntax_{syntax} {}

  void add(std::string&, const Spec& spec) override { note(spec, true); }
  void add(std::optional<std::string>&, const Spec& spec) override { note(spec, true); }
  void add(std::optional<std::int64_t>&, const Spec& spec) override { note(spec, true); }
  void add(std::vector<std::string>&, const Spec& spec) override { note(spec, true); }
  void add(bool&, const Spec& spec) override { note(spec, false); }
  void add_command_line(std::vector<std::string>&, const Spec&) override {
    syntax_.takes_command_line = true;
  }

 private:
  void note(const Spec& spec, bool takes_value) {
    if (!spec.names.starts_with('-')) {
      syntax_.choices.insert(syntax_.choices.end(), spec.choices.begin(), spec.choices.end());
      return;
    }
    Option option{.help = spec.help, .takes_value = takes_value, .choices = spec.choices};
    std::istringstream names{spec.names};
    for (std::string name; std::getline(names, name, ',');) option.names.push_back(name);
    syntax_.options.push_back(std::move(option));
  }

  Syntax& syntax_;
};

}  // namespace

Grammar read_grammar() {
  Grammar grammar;
  for (const auto& command : make_commands()) {
    const Command::About about = command->about();
    Syntax syntax{.name = about.name, .summary = about.summary};
    syntax.options.push_back({.names = {"-h", "--help"}, .help = "Print the help."});
    SyntaxReader reader{syntax};
    command->declare(reader);
    grammar.push_back(std::move(syntax));
  }
  return grammar;
}

std::string joined(const std::vector<std::string>& words, std::string_view between) {
  std::string text;
  for (const std::string& word : words) text.append(text.empty() ? "" : between).append(word);
  return text;
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char character : text) {
    if (special.find(character) != std::string_view::npos) result += '\\';
    result += character;
  }
  return result;
}

}  // namespace stepscope::cli::completions
