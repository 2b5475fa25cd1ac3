#include "cli/completions/grammar.h"

namespace stepscope::cli::completions {
namespace {

std::string quoted(std::string_view text) { return '"' + escaped(text, "\\\"$`") + '"'; }

std::string action(const std::vector<std::string>& choices) {
  return choices.empty() ? "_files" : '(' + joined(choices) + ')';
}

std::string case_of(const Syntax& syntax) {
  std::string text = syntax.name + ")\n  _arguments -S";
  for (const Option& option : syntax.options) {
    const std::string value = option.takes_value ? ":value:" + action(option.choices) : "";
    const std::string rest = '[' + escaped(option.help, "\\[]:") + ']' + value;
    for (const std::string& name : option.names)
      text += " \\\n    " + quoted(('*' + name).append(rest));
  }
  const std::string others =
      syntax.takes_command_line ? "*::command:_normal" : "*:argument:" + action(syntax.choices);
  return text + " \\\n    " + quoted(others) + " ;;\n";
}

}  // namespace

std::string zsh_script(const Grammar& grammar) {
  std::string commands;
  std::string cases;
  for (const Syntax& syntax : grammar) {
    commands += "    " + quoted(syntax.name + ':' + syntax.summary) + '\n';
    cases += case_of(syntax);
  }
  return "#compdef stepscope\nif ((CURRENT == 2)); then\n  local -a subcommands=(\n" + commands +
         R"(  )
  [[ $PREFIX != -* ]] || subcommands=('--help:Print the help.' '--version:Print the version.')
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
)" + cases +
         "esac\n";
}

}  // namespace stepscope::cli::completions
