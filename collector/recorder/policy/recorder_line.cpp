#include "collector/recorder/policy/recorder_line.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>
#include <sstream>
#include <string>

#include "base/output_file.h"
#include "collector/recorder/spool/control_file.h"
#include "collector/recorder/spool/spool_folder.h"
#include "trace/store/claim.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int open_flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

fs::path letter_path(const fs::path& trace) { return trace::claim_path(trace, "capture"); }

// "ask NUMBER FIRST COUNT 0" or "answer NUMBER STEPS_DONE STEPS_COMMITTED STEP_NS"
struct Letter {
  // All are this long, so that one write replaces one whole.
  static constexpr std::size_t bytes = 128;

  static std::optional<Letter> read_from(const Descriptor& file) {
    std::string text(bytes, ' ');
    if (pread(file.get(), text.data(), bytes, 0) <= 0) return std::nullopt;
    Letter letter;
    std::istringstream words{text};
    words >> letter.kind >> letter.number;
    for (std::int64_t& value : letter.values) words >> value;
    return words ? std::optional{letter} : std::nullopt;
  }

  std::string text() const {
    std::string text = kind + ' ' + std::to_string(number);
    for (const std::int64_t value : values) text += ' ' + std::to_string(value);
    text.resize(bytes - 1, ' ');
    return text + '\n';
  }

  std::string kind;
  std::uint32_t number = 0;
  std::int64_t values[3]{};
};

class MappedLine final : public RecorderLine {
 public:
  explicit MappedLine(std::unique_ptr<ControlFile> file) : file_{std::move(file)} {}

  void ask(spool::Request request) override {
    file_->get().add_request(request);
    // The second poll from now began after we did. A request is in force at once.
    fresh_at_ = request.bits == 0 ? file_->get().polls + 2 : 0;
  }

  std::optional<Answer> answer() override {
    const spool::Control& control = file_->get();
    if (control.polls < fresh_at_) return std::nullopt;
    return Answer{control.steps_done, control.steps_committed, control.step_ns};
  }

  bool has_recorder() const override { return file_->has_recorder(); }
  std::chrono::milliseconds delay() const override { return 300ms; }

 private:
  std::unique_ptr<ControlFile> file_;
  std::uint64_t fresh_at_ = 0;
};

class LetterLine final : public RecorderLine {
 public:
  explicit LetterLine(const fs::path& trace) : trace_{trace}, path_{letter_path(trace)} {}
  ~LetterLine() override {
    if (const auto lying = look(); lying && lying->number == letter_.number) unlink(path_.c_str());
  }
  LetterLine(const LetterLine&) = delete;
  LetterLine& operator=(const LetterLine&) = delete;

  void ask(spool::Request request) override {
    letter_ = {"ask", std::random_device{}(), {request.first(), request.end() - request.first()}};
    send();
  }

  // Another `capture` may have put its letter in the place of ours. It is answered first.
  std::optional<Answer> answer() override {
    const std::optional<Letter> lying = look();
    if (lying && lying->kind == "ask") return std::nullopt;
    if (lying && lying->number == letter_.number)
      return Answer{lying->values[0], lying->values[1], lying->values[2]};
    // Its sender gets the time to read that.
    if (!lying || ++looks_at_others_ % 8 == 0) send();
    return std::nullopt;
  }

  bool has_recorder() const override { return trace::may_be_written(trace_); }
  std::chrono::milliseconds delay() const override { return 1500ms; }

 private:
  std::optional<Letter> look() const {
    return Letter::read_from(Descriptor{::open(path_.c_str(), O_RDONLY | open_flags)});
  }

  void send() const { write_file(path_, letter_.text()); }

  fs::path trace_;
  fs::path path_;
  Letter letter_;
  int looks_at_others_ = 0;
};

}  // namespace

std::unique_ptr<RecorderLine> RecorderLine::open(const fs::path& trace) {
  if (auto control = ControlFile::open(spool_link_of(trace)))
    return control->has_recorder() ? std::make_unique<MappedLine>(std::move(control)) : nullptr;
  return trace::may_be_written(trace) ? std::make_unique<LetterLine>(trace) : nullptr;
}

void answer_letter(const fs::path& trace, spool::Control& control) {
  const Descriptor file{::open(letter_path(trace).c_str(), O_RDWR | open_flags)};
  struct stat of_letter{};
  struct stat of_trace{};
  if (file.get() < 0 || fstat(file.get(), &of_letter) != 0 || stat(trace.c_str(), &of_trace) != 0 ||
      of_letter.st_uid != of_trace.st_uid) {
    return;
  }
  const std::optional<Letter> letter = Letter::read_from(file);
  if (!letter || letter->kind != "ask") return;
  const auto [first, count, unused] = letter->values;
  if (first < 0 || first > spool::Request::latest_first || count < 0 ||
      count > spool::Request::most_steps)
    return;
  control.add_request(spool::Request::of(first, count));
  const Letter answer{
      "answer", letter->number, {control.steps_done, control.steps_committed, control.step_ns}};
  [[maybe_unused]] const ssize_t written =
      pwrite(file.get(), answer.text().c_str(), Letter::bytes, 0);
}

}  // namespace stepscope::recorder
