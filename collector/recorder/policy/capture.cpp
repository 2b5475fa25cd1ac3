#include "collector/recorder/policy/capture.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "trace/store/sqlite.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto longest_silence = 5s;  // Besides the delay of the line.
constexpr int most_attempts = 4;

// A step counts only if every process that has it has its detail.
void require_detail(const fs::path& trace, const trace::StepRange& steps) {
  trace::Database database{trace, trace::Database::Access::read_only};
  const std::string last = std::to_string(steps.last);
  const std::int64_t kept = database.query_integer(
      "SELECT count(*) FROM (SELECT 1 FROM steps WHERE number BETWEEN " +
      std::to_string(steps.first) + " AND " + last + " GROUP BY number HAVING min(has_detail))");
  const std::int64_t count = steps.last - steps.first + 1;
  if (kept == count) return;
  if (database.query_integer("SELECT count(*) FROM steps WHERE number >= " + last) == 0)
    throw Error{trace, "the recording ended before step " + last};
  throw Error{trace, "only " + std::to_string(kept) + " of the " + std::to_string(count) +
                         " steps have their detail: the others did not fit --max-size or the "
                         "disk, or lost events; ask for fewer"};
}

}  // namespace

Capture::Capture(std::span<const Trace> traces, std::function<void(std::string_view)> tell_user)
    : tell_user_{std::move(tell_user)} {
  const auto refusal = [](const fs::path& trace) {
    std::error_code unknown;
    return Error{trace, fs::exists(trace, unknown) ? "no recorder of yours is writing it"
                                                   : "there is no such trace"};
  };
  for (const Trace& trace : traces) {
    auto line = RecorderLine::open(trace.path);
    if (!line && trace.is_required) throw refusal(trace.path);
    if (line) recordings_.push_back({trace, std::move(line)});
  }
  if (!recordings_.empty()) return;
  const fs::path& first = traces.front().path;
  if (traces.size() == 1) throw refusal(first);
  throw Error{first, "no recorder of yours is writing it, or any of the " +
                         std::to_string(traces.size() - 1) + " files beside it"};
}

void Capture::drop(Recording& recording, const std::string& why) {
  recording.line.reset();
  const auto has_line = [](const Recording& each) { return each.line != nullptr; };
  if (recording.is_required || std::ranges::none_of(recordings_, has_line))
    throw Error{recording.path, why};
  tell_user_("going on without " + recording.path.string() + ": " + why);
}

void Capture::ask_all(spool::Request request) {
  for (Recording& recording : recordings_) {
    recording.answer.reset();
    recording.line->ask(request);
  }
  const auto asked = Clock::now();
  const auto is_awaited = [](const Recording& each) { return each.line && !each.answer; };
  for (; std::ranges::any_of(recordings_, is_awaited); std::this_thread::sleep_for(20ms)) {
    for (Recording& recording : recordings_) {
      if (!is_awaited(recording)) continue;
      recording.answered = Clock::now();
      recording.answer = recording.line->answer();
      if (recording.answer) continue;
      if (!recording.line->has_recorder()) {
        drop(recording, "the job has ended");
      } else if (recording.answered - asked > longest_silence + recording.line->delay()) {
        drop(recording, "its recorder does not answer; is it stopped, or another user's?");
      }
    }
  }
  std::erase_if(recordings_, [](const Recording& each) { return !each.line; });
}

std::int64_t Capture::first_step_ahead(Clock::duration more_time) const {
  const auto now = Clock::now();
  std::int64_t ahead = 0;
  for (const Recording& recording : recordings_) {
    const auto [done, committed, step_ns] = recording.answer.value_or(RecorderLine::Answer{});
    const auto time = now - recording.answered + recording.line->delay() + more_time;
    // One step is running, and a faster rank may have begun the next.
    ahead = std::max(ahead, std::min(done, spool::Request::latest_first) + 2 +
                                (step_ns > 0 ? time / 1ns / step_ns : 0));
  }
  return std::min(ahead, spool::Request::latest_first);
}

const Capture::Recording* Capture::one_that_has_begun(std::int64_t step) const {
  const auto found = std::ranges::find_if(recordings_, [step](const Recording& each) {
    return each.answer && each.answer->steps_done >= step;
  });
  return found == recordings_.end() ? nullptr : &*found;
}

trace::StepRange Capture::ask(std::int64_t steps, std::optional<std::int64_t> first) {
  const auto refuse_if_begun = [this](std::int64_t step) {
    if (const Recording* late = one_that_has_begun(step); late != nullptr && late->answer) {
      throw Error{late->path, "step " + std::to_string(step) + " has begun; the job is at step " +
                                  std::to_string(late->answer->steps_done)};
    }
  };
  ask_all({});
  if (first) refuse_if_begun(*first);
  // Many letters take a while to send, and a file server may be slow.
  Clock::duration more_time{};
  for (int attempt = 1;; ++attempt) {
    const auto start = Clock::now();
    const auto request = spool::Request::of(first.value_or(first_step_ahead(more_time)), steps);
    ask_all(request);
    if (first || attempt == most_attempts) refuse_if_begun(request.first());
    if (one_that_has_begun(request.first()) == nullptr) return {request.first(), request.end() - 1};
    more_time = 2 * (more_time + Clock::now() - start);
  }
}

void Capture::wait_for(const trace::StepRange& steps) const {
  for (const Recording& recording : recordings_) recording.line->ask({});
  for (std::vector<bool> is_done(recordings_.size()); std::ranges::count(is_done, false) > 0;) {
    std::this_thread::sleep_for(100ms);
    for (std::size_t at = 0; at < recordings_.size(); ++at) {
      if (is_done[at]) continue;
      RecorderLine& line = *recordings_[at].line;
      const std::optional<RecorderLine::Answer> answer = line.answer();
      is_done[at] = (answer && answer->steps_committed > steps.last) || !line.has_recorder();
      if (answer && !is_done[at]) line.ask({});
    }
  }
  // The size limit may take steps from one trace while we wait for another.
  for (const Recording& recording : recordings_) require_detail(recording.path, steps);
}

}  // namespace stepscope::recorder
