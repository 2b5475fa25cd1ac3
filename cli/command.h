// What a command is. Only main.cpp includes CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace stepscope::cli {

// `names` is "-o,--output" for an option and "INPUT" for a positional argument, which is required.
class Arguments {
 public:
  virtual ~Arguments() = default;

  struct Spec {
    std::string names;
    std::string help;
    std::string value_name;  // For an option: the FILE of "--json FILE".
    bool required = false;
    std::vector<std::string> choices;
    bool may_be_empty = false;  // For a list of positional arguments.
  };

  virtual void add(std::string& value, const Spec& spec) = 0;
  virtual void add(std::optional<std::string>& value, const Spec& spec) = 0;
  virtual void add(std::optional<std::int64_t>& value, const Spec& spec) = 0;
  virtual void add(std::vector<std::string>& values, const Spec& spec) = 0;
  virtual void add(bool& flag, const Spec& spec) = 0;
  // From the first word that is not one of our options, or from "--", to the end.
  virtual void add_command_line(std::vector<std::string>& words, const Spec& spec) = 0;
};

class Command {
 public:
  virtual ~Command() = default;

  struct About {
    std::string name;
    std::string summary;
    std::string example;
  };

  virtual About about() const = 0;
  virtual void declare(Arguments& arguments) = 0;
  // Returns the exit code. Whatever it throws becomes one message and exit 2.
  virtual int run() = 0;
};

std::unique_ptr<Command> make_record_command();
std::unique_ptr<Command> make_capture_command();
std::unique_ptr<Command> make_watch_command();
std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_view_command();
std::unique_ptr<Command> make_diff_command();
std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_import_command();
std::unique_ptr<Command> make_export_command();
std::unique_ptr<Command> make_sql_command();
std::unique_ptr<Command> make_doctor_command();
std::unique_ptr<Command> make_completions_command();

// The Python package runs this one, and no help lists it.
constexpr const char* record_block_word = "record-block";
std::unique_ptr<Command> make_record_block_command();

// Every command, in the order of the help.
std::vector<std::unique_ptr<Command>> make_commands();

}  // namespace stepscope::cli
