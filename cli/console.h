// Messages and progress on standard error, and results on standard output.
#pragma once

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <exception>
#include <string>
#include <string_view>

#include "exporters/exporters.h"

namespace stepscope::cli {

// One line on standard error.
void say(std::string_view message);

// Throws if what was written to standard output did not arrive.
void flush_results();

exporters::TerminalStyle output_style(int stream = STDOUT_FILENO);

struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal{number} {}

  int signal;
};

// Shows how far some work is, on a terminal and once it proves long. While it lives, Ctrl-C and
// SIGTERM make update() throw Interrupted, so that partial files are removed.
class ProgressLine {
 public:
  explicit ProgressLine(std::string activity);
  ~ProgressLine();

  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void update(double done);
  // For work that cannot tell how far it is.
  static void check_interrupt();

 private:
  std::string activity_;
  std::chrono::steady_clock::time_point next_update_;
  bool is_shown_ = false;
  struct sigaction previous_interrupt_{};
  struct sigaction previous_terminate_{};
};

}  // namespace stepscope::cli
