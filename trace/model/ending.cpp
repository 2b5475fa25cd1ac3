#include "trace/model/ending.h"

#include <algorithm>

#include "base/proc_file.h"
#include "base/text.h"
#include "base/utf8.h"
#include "trace/model/kinship.h"

namespace stepscope::trace {

template <>
struct Spellings<Failure::Kind> {
  static constexpr std::array names{"own", "peer", "timeout", "child", "stop", "exit"};
};

namespace {

constexpr const char* last_step_key = "last_step";  // "STEPS END_NS"
constexpr const char* last_stack_key = "last_stack";
constexpr const char* unseen_key = "unseen_end";
constexpr const char* asked_key = "asked_to_end";
constexpr std::size_t most_stack_bytes = 16 << 10;
// A year and more, and still safe to add up.
constexpr std::int64_t largest_number = std::int64_t{1} << 56;

std::int64_t take_number(std::string_view& text) {
  const std::int64_t number = number_at(take_word(text)).value_or(absent);
  return number < largest_number ? number : absent;
}

// As it is stored: what the probe says, without the pid and on the source's clock.
std::optional<Failure> read_failure(std::string_view text) {
  Failure failure;
  failure.time_ns = take_number(text);
  failure.is_final = take_number(text) == 1;
  const auto kind = from_name<Failure::Kind>(take_word(text));
  if (!kind || failure.time_ns == absent) return std::nullopt;
  failure.kind = *kind;
  failure.child_pid = take_number(text);
  failure.exit_status = take_number(text);
  failure.loader_worker = take_number(text);
  failure.type = trimmed(before(text, "\n"));
  failure.frame = after(text, "\n").value_or("");
  return failure;
}

}  // namespace

Ending read_ending(const Source& source) {
  std::string_view last_step = entry_of(source, last_step_key);
  std::string_view end = entry_of(source, "process_end_ns");
  Ending ending{.failure = read_failure(entry_of(source, failure_key)),
                .end_ns = std::max<std::int64_t>(take_number(end), 0),
                .last_stack = std::string{entry_of(source, last_stack_key)},
                .is_unseen = source.is_being_recorded() || source.metadata.contains(unseen_key),
                .was_asked_to_end = source.metadata.contains(asked_key)};
  ending.steps = std::max<std::int64_t>(take_number(last_step), 0);
  ending.last_step_ns = std::max<std::int64_t>(take_number(last_step), 0);
  return ending;
}

bool note_failure(Source& source, std::string_view text) {
  if (text.empty()) source.metadata.erase(failure_key);
  if (text.empty() || take_number(text) != source.pid) return true;
  const auto unix_ns = number_at(take_word(text));
  if (!unix_ns) return false;
  const std::int64_t time_ns =
      *unix_ns - std::clamp<std::int64_t>(source.clock_base_ns, 0, *unix_ns);
  source.metadata[failure_key] = std::to_string(time_ns) + to_utf8(text);
  return true;
}

void note_last_step(Source& source, const Step& step) {
  source.metadata[last_step_key] =
      std::to_string(step.number + 1) + ' ' + std::to_string(step.end_ns());
}

void note_last_stack(Source& source, std::string_view stack) {
  if (stack.size() > most_stack_bytes) stack = stack.substr(0, stack.rfind('\n', most_stack_bytes));
  source.metadata[last_stack_key] = to_utf8(stack);
}

void note_unseen_end(Source& source) { source.metadata[unseen_key] = "1"; }

void note_asked_to_end(Source& source) { source.metadata[asked_key] = "1"; }

bool is_ending_entry(std::string_view key) {
  return key == failure_key || key == last_step_key || key == last_stack_key || key == unseen_key ||
         key == asked_key;
}

}  // namespace stepscope::trace
