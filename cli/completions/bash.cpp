#include "cli/completions/grammar.h"

namespace stepscope::cli::completions {
namespace {

std::string case_of(const Syntax& syntax) {
  std::string text = "  " + syntax.name + ")\n    case $previous in\n";
  std::string names;
  for (const Option& option : syntax.options) {
    names += joined(option.names) + ' ';
    if (option.takes_value)
      text += "    " + joined(option.names, "|") + ") words='" + joined(option.choices) + "' ;;\n";
  }
  return text + "    *) options='" + names + "' words='" + joined(syntax.choices) +
         "' ;;\n    esac ;;\n";
}

}  // namespace

std::string bash_script(const Grammar& grammar) {
  std::string names;
  std::string cases;
  for (const Syntax& syntax : grammar) {
    names += syntax.name + ' ';
    cases += case_of(syntax);
  }
  return R"(_stepscope() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} options= words=
  COMPREPLY=()
  if [[ $previous == -- && ${COMP_WORDS[1]} == record ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$current")
    return
  fi
  [[ " ${COMP_WORDS[*]:1:COMP_CWORD-1} " != *" -- "* ]] || return 0
  case ${COMP_WORDS[1]} in
)" + cases +
         "  esac\n  ((COMP_CWORD > 1)) || options='-h --help --version' words='" + names + R"('
  [[ $current != -* ]] || words=$options
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _stepscope stepscope
)";
}

}  // namespace stepscope::cli::completions
