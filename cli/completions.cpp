#include <iostream>

#include "cli/command.h"
#include "cli/completions/grammar.h"
#include "cli/console.h"

namespace stepscope::cli {
namespace {

class CompletionsCommand final : public Command {
 public:
  About about() const override {
    return {"completions", "Print a shell's completion script.",
            "stepscope completions fish > ~/.config/fish/completions/stepscope.fish"};
  }

  void declare(Arguments& arguments) override {
    arguments.add(
        shell_,
        {.names = "SHELL", .help = "The shell to write for.", .choices = {"bash", "zsh", "fish"}});
  }

  int run() override {
    const completions::Grammar grammar = completions::read_grammar();
    if (shell_ == "bash") std::cout << completions::bash_script(grammar);
    if (shell_ == "zsh") std::cout << completions::zsh_script(grammar);
    if (shell_ == "fish") std::cout << completions::fish_script(grammar);
    flush_results();
    return 0;
  }

 private:
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> make_completions_command() {
  return std::make_unique<CompletionsCommand>();
}

}  // namespace stepscope::cli
