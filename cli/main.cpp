#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/record/tell_hang.h"
#include "cli/record/tell_verdict.h"

namespace stepscope::cli {
namespace {

constexpr int bad_usage_or_input = 2;

// CLI11 reads "[a,b]" as a list, and gives "%%" and "++" meanings of their own. Such words pass
// through it behind a mark.
constexpr char literal_mark = '\x01';

std::string marked(const std::string& word) {
  const bool is_special = word.empty() || word.find_first_of("[%+\x01") == 0;
  return is_special ? literal_mark + word : word;
}

std::string unmarked(const std::string& word) {
  return word.substr(word.starts_with(literal_mark) ? 1 : 0);
}

std::string refuse_empty(const std::string& word) {
  return word.empty() ? "the value is empty" : "";
}

class Cli11Arguments final : public Arguments {
 public:
  explicit Cli11Arguments(CLI::App& app) : app_{app} {}

  void add(std::string& value, const Spec& spec) override { add_option(value, spec); }
  void add(std::optional<std::string>& value, const Spec& spec) override {
    add_option(value, spec);
  }
  void add(std::optional<std::int64_t>& value, const Spec& spec) override {
    add_option(value, spec);
  }
  void add(std::vector<std::string>& values, const Spec& spec) override { add_words(values, spec); }
  void add(bool& flag, const Spec& spec) override { app_.add_flag(spec.names, flag, spec.help); }

  void add_command_line(std::vector<std::string>& words, const Spec& spec) override {
    add_words(words, spec);
    app_.positionals_at_end();
  }

 private:
  void add_option(auto& value, const Spec& spec) {
    CLI::Option* option = app_.add_option(spec.names, value, spec.help);
    option->type_name(spec.value_name)->required(spec.required || option->get_positional());
    option->transform(unmarked)->check(refuse_empty);
    if (!spec.choices.empty()) option->check(CLI::IsMember(spec.choices));
  }

  void add_words(std::vector<std::string>& words, const Spec& spec) {
    CLI::Option* option = app_.add_option(spec.names, words, spec.help);
    option->type_name(spec.value_name)->transform(unmarked);
    option->required(option->get_positional() && !spec.may_be_empty);
    if (!option->get_positional()) option->allow_extra_args(false);
  }

  CLI::App& app_;
};

int run(int argc, char** argv) {
  if (argc == 3 && argv[1] == tell_hang_word) return tell_hang(argv[2]);
  if (argc == 3 && argv[1] == tell_verdict_word) return tell_verdict(argv[2]);
  auto commands = make_commands();
  if (argc > 1 && std::string_view{argv[1]} == record_block_word)
    commands.push_back(make_record_block_command());

  CLI::App app{"Tells you why a training step is slow or its memory high.", "stepscope"};
  app.set_version_flag("--version", "stepscope " STEPSCOPE_VERSION);
  app.require_subcommand(0, 1);
  for (const auto& command : commands) {
    const Command::About about = command->about();
    CLI::App& parser = *app.add_subcommand(about.name, about.summary);
    parser.footer("Example: " + about.example);
    Cli11Arguments arguments{parser};
    command->declare(arguments);
  }

  try {
    std::vector<std::string> last_first;
    for (int index = argc - 1; index > 0; --index) last_first.push_back(marked(argv[index]));
    app.parse(last_first);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    const std::string name = chosen.empty() ? "" : chosen.front()->get_name() + ' ';
    std::string_view problem = error.what();
    if (problem.starts_with(app.get_name() + ": "))
      problem.remove_prefix(app.get_name().size() + 2);
    say(std::string{problem} + "; see `stepscope " + name + "--help`");
    return bad_usage_or_input;
  }
  for (const auto& command : commands) {
    if (app.got_subcommand(command->about().name)) return command->run();
  }
  std::cerr << app.help();
  return bad_usage_or_input;
}

}  // namespace
}  // namespace stepscope::cli

int main(int argc, char** argv) {
  namespace cli = stepscope::cli;
  try {
    return cli::run(argc, argv);
  } catch (const cli::Interrupted& interrupted) {
    // Partial files are gone by now. The shell should see the signal, not an exit code.
    std::signal(interrupted.signal, SIG_DFL);
    std::raise(interrupted.signal);
  } catch (const std::exception& error) {
    cli::say(error.what());
  }
  return cli::bad_usage_or_input;
}
