#include "cli/completions/grammar.h"

namespace stepscope::cli::completions {
namespace {

std::string quoted(std::string_view text) { return '\'' + escaped(text, "\\'") + '\''; }

std::string flags_of(const Option& option) {
  std::string text;
  for (const std::string& name : option.names)
    text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
  if (option.takes_value) text += " -r";
  if (!option.choices.empty()) text += " -f -a " + quoted(joined(option.choices));
  return text + " -d " + quoted(option.help);
}

std::string lines_of(const Syntax& syntax) {
  std::string text = "complete -c stepscope -n __stepscope_at -f -a " + syntax.name + " -d " +
                     quoted(syntax.summary) + '\n';
  const std::string within = "complete -c stepscope -n '__stepscope_at " + syntax.name + '\'';
  for (const Option& option : syntax.options) text += within + flags_of(option) + '\n';
  if (!syntax.choices.empty()) text += within + " -f -a " + quoted(joined(syntax.choices)) + '\n';
  return text;
}

}  // namespace

std::string fish_script(const Grammar& grammar) {
  std::string text = R"(function __stepscope_at
  set -l words (commandline -opc)
  test "$words[2]" = "$argv[1]"
end
complete -c stepscope -n __stepscope_at -s h -l help -d 'Print the help.'
complete -c stepscope -n __stepscope_at -l version -d 'Print the version.'
)";
  for (const Syntax& syntax : grammar) text += lines_of(syntax);
  return text;
}

}  // namespace stepscope::cli::completions
