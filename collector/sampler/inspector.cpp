#include "collector/sampler/inspector.h"

#include "collector/sampler/stack_text.h"
#include "collector/sampler/thread_watch.h"

namespace stepscope::sampler {

Inspector::Inspector(Announcement announcement)
    : announcement_{std::move(announcement)}, memory_{announcement_.python.pid} {}

std::vector<trace::StandingThread> Inspector::read_threads(std::int64_t now_ns) {
  if (!announcement_.is_in(memory_)) return {};
  if (!interpreter_) interpreter_ = Interpreter::open(memory_, announcement_.addresses);
  if (!interpreter_) return {};
  const pid_t pid = announcement_.python.pid;
  std::vector<trace::StandingThread> threads;
  std::vector<Frame> frames;
  for (const Interpreter::Thread& id : interpreter_->read_threads()) {
    ThreadWatch watch{pid, id.tid, false};
    const auto reading = watch.read(now_ns);
    const auto status = interpreter_->read_status();
    Interpreter::Trail trail;
    if (!reading || !status ||
        interpreter_->read_stack(id, trail, {now_ns, true}, frames) != Interpreter::Outcome::read) {
      continue;
    }
    const bool wants_gil = interpreter_->is_part_of_gil(reading->lock);
    threads.push_back(
        {.tid = id.tid,
         .name = id.tid == pid ? "python" : name_of_thread(frames),
         .state = wants_gil ? trace::ThreadState::waiting_for_gil : reading->state,
         .holds_gil = !wants_gil && status->is_gil_held && status->last_holder == id.state});
    write_stack(frames, announcement_.own_folder, threads.back().stack);
  }
  return threads;
}

}  // namespace stepscope::sampler
