#include "cli/live_screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <utility>

#include "base/text.h"
#include "cli/console.h"

namespace stepscope::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_prints = 10s;
// The second screen, with no cursor, and with no wrapping of a row that has wide characters.
constexpr std::string_view enter_screen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view leave_screen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view{kind} != "dumb");
}

winsize terminal_size() {
  winsize size{};
  const bool is_known =
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0;
  return is_known ? size : winsize{.ws_row = 24, .ws_col = 100};
}

// Takes a line from `text`, or as much of it as fills a row. The only escapes in it are for bold.
std::string_view take_row(std::string_view& text, std::size_t columns) {
  std::size_t end = 0;
  for (std::size_t width = 0; end < text.size() && text[end] != '\n'; ++end) {
    const bool begins_character = (text[end] & 0xC0) != 0x80;
    if (text[end] == '\x1b') {
      end = std::min(text.find('m', end), text.size() - 1);
    } else if (begins_character && ++width > columns) {
      break;
    }
  }
  const std::string_view row = text.substr(0, end);
  text.remove_prefix(end);
  take(text, "\n");
  return row;
}

// One that the shell has us ignore, as nohup does, stays so.
void add_unless_ignored(sigset_t& set, int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  if (action.sa_handler != SIG_IGN) sigaddset(&set, signal);
}

int take_signal(const sigset_t& set, std::chrono::nanoseconds patience) {
  const timespec time{.tv_sec = patience / 1s, .tv_nsec = (patience % 1s).count()};
  return sigtimedwait(&set, nullptr, &time);
}

}  // namespace

LiveScreen::LiveScreen() : is_terminal_{can_redraw()} {
  sigemptyset(&ending_signals_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT})
    add_unless_ignored(ending_signals_, signal);
  all_signals_ = ending_signals_;
  for (const int signal : {SIGTSTP, SIGWINCH}) add_unless_ignored(all_signals_, signal);
  pthread_sigmask(SIG_BLOCK, &all_signals_, &previous_mask_);
}

LiveScreen::~LiveScreen() {
  leave();
  pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
}

void LiveScreen::show(Frame frame, const std::string& news) {
  frame_ = std::move(frame);
  if (is_terminal_) {
    draw();
    return;
  }
  if (news == printed_news_ && Clock::now() < next_print_) return;
  const std::string text = frame_({});
  if (text == printed_) return;
  std::cout << text << '\n';
  flush_results();
  printed_ = text;
  printed_news_ = news;
  next_print_ = Clock::now() + time_between_prints;
}

void LiveScreen::draw() {
  if (!is_terminal_ || !frame_) return;
  const std::string text = frame_(output_style());
  std::string out{std::exchange(is_entered_, true) ? "" : enter_screen};
  std::string_view rest = text;
  const winsize size = terminal_size();
  for (unsigned row = 1; row <= size.ws_row; ++row) {
    std::string_view line = take_row(rest, size.ws_col);
    if (row == size.ws_row && !rest.empty()) line = "\x1b[0m...";
    out.append("\x1b[" + std::to_string(row) + "H\x1b[K").append(line);
  }
  std::cout << out;
  flush_results();
}

void LiveScreen::leave() {
  if (std::exchange(is_entered_, false)) std::cout << leave_screen << std::flush;
}

void LiveScreen::wait_until(Clock::time_point deadline) {
  for (auto now = Clock::now(); now < deadline; now = Clock::now()) {
    const int signal = take_signal(all_signals_, deadline - now);
    if (signal < 0) continue;
    if (sigismember(&ending_signals_, signal) == 1) throw Interrupted{signal};
    if (signal == SIGTSTP) {
      leave();
      std::raise(SIGSTOP);
    }
    draw();
  }
}

void LiveScreen::check_interrupt() const {
  if (const int signal = take_signal(ending_signals_, 0s); signal > 0) throw Interrupted{signal};
}

}  // namespace stepscope::cli
