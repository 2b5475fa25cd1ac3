// Standard output for a command that shows something for as long as it changes.
//
// A terminal shows the latest frame on its second screen, which is left at the end, on Ctrl-C and
// on Ctrl-Z. Anything else gets one frame after another. Signals are held back and taken only in
// the methods here. So this process is never stopped or killed in the middle of a reading, where it
// could keep a recorder from its commits.
#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <string>

#include "exporters/exporters.h"

namespace stepscope::cli {

class LiveScreen {
 public:
  using Clock = std::chrono::steady_clock;
  using Frame = std::function<std::string(exporters::TerminalStyle)>;

  LiveScreen();
  ~LiveScreen();
  LiveScreen(const LiveScreen&) = delete;
  LiveScreen& operator=(const LiveScreen&) = delete;

  // Without a terminal, a frame with the `news` of the one before is printed only now and then.
  void show(Frame frame, const std::string& news);
  // These two throw Interrupted.
  void wait_until(Clock::time_point deadline);
  void check_interrupt() const;

 private:
  void draw();
  void leave();

  bool is_terminal_;
  bool is_entered_ = false;
  sigset_t ending_signals_{};
  sigset_t all_signals_{};
  sigset_t previous_mask_{};
  Frame frame_;
  std::string printed_;
  std::string printed_news_;
  Clock::time_point next_print_;
};

}  // namespace stepscope::cli
