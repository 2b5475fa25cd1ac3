// The recorder of `with stepscope.record()`, which the Python package starts from the process
// to record. It is no command for users.
//
// Its standard input is a socket to that process. stepscope/_recorder.py is the other end. We send
// messages, each a word, a space, a text and a zero byte, and get one letter when the block ends.
#include "collector/recorder/launch/record_block.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "cli/console.h"
#include "cli/record/arguments.h"
#include "outline/printable.h"

namespace stepscope::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Fate = recorder::ProcessWatch::Fate;

class Parent {
 public:
  explicit Parent(pid_t pid) : pid_{pid} {}

  pid_t pid() const { return pid_; }

  void send(std::string_view word, std::string_view text) {
    const std::string message = std::string{word} + ' ' + std::string{text} + '\0';
    const std::scoped_lock lock{mutex_};
    ::send(STDIN_FILENO, message.data(), message.size(), MSG_NOSIGNAL);
  }

  // While it waits for us it prints our words itself, so that a notebook has them in the right
  // cell. At other times it may be stuck, or dead.
  void tell_user(std::string_view message) {
    is_waiting_ ? send("say", outline::printable(message)) : say(message);
  }

  void begin_block(const std::filesystem::path& trace, const std::vector<std::string>& variables) {
    for (const std::string& variable : variables) send("variable", variable);
    send("ready", trace.native());
    is_waiting_ = false;
  }

  // To close is not enough, since a process that was forked as we started has this end too.
  void hang_up() {
    send("done", "");
    shutdown(STDIN_FILENO, SHUT_RDWR);
  }

  Fate wait_until(Clock::time_point deadline) {
    const auto patience = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd news{.fd = STDIN_FILENO, .events = POLLIN};
    char letter = 0;
    if (poll(&news, 1, std::max(static_cast<int>(patience.count()), 0)) > 0 &&
        read(STDIN_FILENO, &letter, 1) == 1) {
      is_waiting_ = true;
      // The block ended well, with an exception, or by an interrupt.
      return {.wait_status = letter == 'w' ? std::optional{0} : std::nullopt,
              .was_asked_to_end = letter == 'i'};
    }
    // The socket tells nothing of its death: its children may have it too, and an exec closes it.
    const Fate fate = watch_.fate();
    if (fate.is_running) std::this_thread::sleep_until(deadline);
    return fate;
  }

 private:
  pid_t pid_;
  recorder::ProcessWatch watch_{pid_};
  std::mutex mutex_;
  std::atomic<bool> is_waiting_{true};
};

class RecordBlockCommand final : public Command {
 public:
  About about() const override {
    return {record_block_word, "Record a block of the Python that has started this.", "none"};
  }

  void declare(Arguments& arguments) override {
    shared_.declare(arguments);
    arguments.add(pid_, {"--pid", "The process to record.", "PID", true});
    arguments.add(number_, {"--number", "How many blocks have had this output before.", "N"});
    arguments.add(sends_windows_, {"--windows", "Write each window as a trace, and tell of it."});
  }

  int run() override {
    // A scheduler signals all processes of a job, and we must outlive the one that we record.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    std::signal(SIGCHLD, SIG_DFL);
    // A program may wait until it has no children left.
    if (fork() > 0) return 0;
    Parent parent{static_cast<pid_t>(*pid_)};
    try {
      record(parent);
    } catch (const std::invalid_argument& error) {
      parent.send("invalid", error.what());
    } catch (const std::exception& error) {
      parent.send("error", error.what());
    }
    parent.hang_up();
    return 0;
  }

 private:
  void record(Parent& parent) const {
    recorder::RecordOptions options = shared_.options();
    options.tell_user = std::bind_front(&Parent::tell_user, &parent);
    if (sends_windows_) {
      options.limits.on_window = [&](const std::filesystem::path& file, const trace::StepRange&) {
        parent.send("window", file.native());
      };
    }
    recorder::record_block({.pid = parent.pid(),
                            .number = number_,
                            .begin = std::bind_front(&Parent::begin_block, &parent),
                            .wait_until = std::bind_front(&Parent::wait_until, &parent)},
                           options);
  }

  RecordArguments shared_;
  std::optional<std::int64_t> pid_;
  std::string number_;
  bool sends_windows_ = false;
};

}  // namespace

std::unique_ptr<Command> make_record_block_command() {
  return std::make_unique<RecordBlockCommand>();
}

}  // namespace stepscope::cli
