#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "base/error.h"
#include "outline/printable.h"

namespace stepscope::cli {
namespace {

using namespace std::chrono_literals;

volatile std::sig_atomic_t caught_signal = 0;

void catch_once(int signal, struct sigaction& previous) {
  sigaction(signal, nullptr, &previous);
  if (previous.sa_handler == SIG_IGN) return;
  struct sigaction action{};
  action.sa_handler = [](int number) { caught_signal = number; };
  action.sa_flags = SA_RESETHAND;  // A second one ends the program at once.
  sigaction(signal, &action, nullptr);
}

}  // namespace

void say(std::string_view message) {
  std::cerr << "stepscope: " + outline::printable(message) + '\n';
}

void flush_results() {
  if (!std::cout.flush()) {
    throw Error{std::string{"cannot write to standard output: "} + std::strerror(errno)};
  }
}

exporters::TerminalStyle output_style(int stream) {
  winsize size{};
  if (ioctl(stream, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return {};
  constexpr std::size_t widest = 140;
  return {.width = std::min<std::size_t>(size.ws_col, widest),
          .bold = std::getenv("NO_COLOR") == nullptr};
}

ProgressLine::ProgressLine(std::string activity)
    : activity_{std::move(activity)}, next_update_{std::chrono::steady_clock::now() + 250ms} {
  catch_once(SIGINT, previous_interrupt_);
  catch_once(SIGTERM, previous_terminate_);
}

ProgressLine::~ProgressLine() {
  if (is_shown_) std::cerr << "\r\x1b[K";
  sigaction(SIGINT, &previous_interrupt_, nullptr);
  sigaction(SIGTERM, &previous_terminate_, nullptr);
}

void ProgressLine::check_interrupt() {
  if (caught_signal != 0) throw Interrupted{caught_signal};
}

void ProgressLine::update(double done) {
  check_interrupt();
  const auto now = std::chrono::steady_clock::now();
  if (now < next_update_) return;
  next_update_ = now + 100ms;
  if (isatty(STDERR_FILENO) == 0) return;
  is_shown_ = true;
  std::cerr << '\r' + activity_ + ' ' + std::to_string(static_cast<int>(done * 100)) + '%';
}

}  // namespace stepscope::cli
