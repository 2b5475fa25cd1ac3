#include "collector/sampler/sampled_process.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "collector/probe/spool/clock.h"
#include "collector/sampler/stack_text.h"

namespace stepscope::sampler {
namespace {

using trace::ThreadState;
using Outcome = Interpreter::Outcome;

constexpr std::int64_t readings_per_listing = 50;
constexpr std::int64_t files_of_thread = 2;
// A sample ends after this long, so that a live trace shows where a sleeping thread is.
constexpr std::int64_t longest_sample_ns = 700'000'000;
constexpr std::int64_t dormancy_ns = 500'000'000;
constexpr std::int64_t rating_ns = 250'000'000;
constexpr std::int64_t parts_of_busy_time = 50;

std::string explain_refusal(int error) {
  return "Python stacks are not recorded: this system does not let us read the job's memory (" +
         std::string{std::strerror(error)} +
         "); allow process_vm_readv in the container, or set kernel.yama.ptrace_scope to 1";
}

std::string explain_unknown(const PythonAddresses& python) {
  const std::string version =
      std::to_string(python.version >> 24) + '.' + std::to_string(python.version >> 16 & 0xFF);
  return "Python stacks are not recorded: this build of Python " + version +
         " is not known; those of CPython 3." + std::to_string(PythonLayout::oldest_minor) +
         " to 3." + std::to_string(PythonLayout::newest_minor) + " with ctypes are";
}

bool can_run(ThreadState state) {
  return state == ThreadState::running || state == ThreadState::waiting_for_core;
}

}  // namespace

SampledProcess::SampledProcess(Announcement announcement, std::int64_t& spare_files)
    : announcement_{std::move(announcement)},
      spare_files_{&spare_files},
      memory_{announcement_.python.pid},
      news_{.python = std::make_shared<Python>(announcement_.python)} {
  if (!check_presence(0)) return;
  interpreter_ = Interpreter::open(memory_, announcement_.addresses);
  if (interpreter_ == nullptr) {
    if (check_presence(0)) news_.problem = explain_unknown(announcement_.addresses);
    news_.has_ended = true;
  } else if (clock_getcpuclockid(pid(), &cpu_clock_) != 0) {
    cpu_clock_ = CLOCK_MONOTONIC;
  }
  if (*spare_files_ > 0) statm_ = ProcFile{"/proc/" + std::to_string(pid()) + "/statm"};
  if (statm_.is_open()) --*spare_files_;
}

SampledProcess::~SampledProcess() {
  end(sampled_ns_);
  if (statm_.is_open()) ++*spare_files_;
}

bool SampledProcess::check_presence(std::int64_t now_ns) {
  if (announcement_.is_in(memory_)) return true;
  // The system also refuses to show a process that has gone on as a program with privileges.
  if (memory_.refusal() != 0 && interpreter_ == nullptr)
    news_.problem = explain_refusal(memory_.refusal());
  end(now_ns);
  return false;
}

void SampledProcess::end(std::int64_t now_ns) {
  while (!threads_.empty()) remove(threads_.begin(), now_ns);
  size_before_.reset();
  news_.has_ended = true;
}

bool SampledProcess::is_dormant(std::int64_t now_ns) {
  const bool all_sleep = std::ranges::all_of(threads_, [&](const Thread& thread) {
    return !thread.is_torn && !(thread.open && can_run(thread.open->row.state)) &&
           now_ns - thread.watch.last_run_ns() > dormancy_ns;
  });
  if (!all_sleep || threads_.empty()) return false;
  const std::int64_t before_ns = std::exchange(cpu_ns_, spool::read_clock_ns(cpu_clock_));
  return cpu_ns_ == before_ns && cpu_ns_ != 0;
}

const std::optional<Interpreter::Status>& SampledProcess::status() {
  if (status_) return status_;
  status_ = interpreter_->read_status();
  if (!status_) return status_;
  const bool is_holder_known = std::ranges::any_of(
      threads_, [&](const Thread& each) { return each.id.state == status_->last_holder; });
  needs_listing_ |= status_->first_thread != std::exchange(first_thread_, status_->first_thread) ||
                    (status_->is_gil_held && !is_holder_known);
  return status_;
}

void SampledProcess::sample(std::int64_t now_ns, bool reads_all) {
  if (has_ended()) return;
  sampled_ns_ = now_ns;
  if (is_dormant(now_ns)) {
    for (Thread& thread : threads_) repeat(thread, now_ns);
    return;
  }
  status_.reset();
  if (now_ns - rated_ns_ >= rating_ns) rate_threads(now_ns);
  // A list that was read as it changed may have lacked a thread.
  if (needs_listing_ || ++readings_ % readings_per_listing == 0 || threads_.empty())
    list_threads(now_ns);

  bool is_running = false;
  for (auto thread = threads_.begin(); thread != threads_.end();) {
    thread->is_busy |= status_ && status_->is_gil_held && status_->last_holder == thread->id.state;
    if ((reads_all || thread->is_busy) && !sample(*thread, now_ns)) {
      needs_listing_ = true;
      thread = remove(thread, now_ns);
      continue;
    }
    is_running |=
        thread->open && thread->open->row.start_ns == now_ns && can_run(thread->open->row.state);
    ++thread;
  }
  if (!is_running || (!reads_all && !growth_.is_growing(now_ns))) return;
  const Size size = read_size();
  if (growth_.is_growing(now_ns)) size_before_ = size;
}

void SampledProcess::rate_threads(std::int64_t now_ns) {
  const std::int64_t elapsed_ns = now_ns - std::exchange(rated_ns_, now_ns);
  for (Thread& thread : threads_) {
    const std::int64_t before_ns = std::exchange(thread.busy_before_ns, thread.watch.busy_ns());
    thread.is_busy = thread.id.tid == pid() ||
                     thread.busy_before_ns - before_ns > elapsed_ns / parts_of_busy_time;
  }
}

void SampledProcess::list_threads(std::int64_t now_ns) {
  if (!check_presence(now_ns)) return;
  needs_listing_ = false;
  for (const Interpreter::Thread& id : interpreter_->read_threads()) {
    const auto known =
        std::ranges::find(threads_, id.tid, [](const Thread& each) { return each.id.tid; });
    if (known != threads_.end()) {
      known->id = id;
      continue;
    }
    const bool keeps_files = *spare_files_ >= files_of_thread;
    if (keeps_files) *spare_files_ -= files_of_thread;
    // The main thread comes first, so that its reading tells who has the GIL.
    threads_.insert(id.tid == pid() ? threads_.begin() : threads_.end(),
                    {.id = id, .watch = {pid(), id.tid, keeps_files}, .keeps_files = keeps_files});
  }
}

bool SampledProcess::sample(Thread& thread, std::int64_t now_ns) {
  const bool has_run = thread.watch.has_run(now_ns) || thread.is_torn;
  if (!has_run && !thread.open) return true;
  // One that ran a short while ago may have been woken again, and be waiting for a core.
  if (!has_run && (!thread.is_busy || now_ns - thread.watch.last_run_ns() > dormancy_ns)) {
    repeat(thread, now_ns);
    return true;
  }
  const auto reading = thread.watch.read(now_ns);
  if (!reading) return false;
  ThreadState state = reading->state;
  if (interpreter_->is_part_of_gil(reading->lock)) state = ThreadState::waiting_for_gil;
  if (!has_run && state == thread.open->row.state) {
    repeat(thread, now_ns);
    return true;
  }
  if (!status()) return false;
  SharedText stack;
  const Outcome outcome = read_stack(thread, {now_ns, !can_run(state)}, stack);
  if (outcome == Outcome::ended) return false;
  thread.is_torn = outcome == Outcome::torn;
  if (thread.is_torn) {
    if (!announcement_.is_in(memory_)) return false;
    ++news_.torn_stacks;
    if (thread.open && now_ns - thread.open->row.start_ns > longest_sample_ns)
      close(thread, now_ns);
    return true;
  }
  ++news_.read_stacks;
  close(thread, now_ns);
  if (stack->empty()) return true;
  const bool holds_gil = status_->is_gil_held && status_->last_holder == thread.id.state &&
                         state != ThreadState::waiting_for_gil;
  thread.open = {.row = {.start_ns = now_ns,
                         .state = state,
                         .holds_gil = holds_gil,
                         .is_collecting = is_collector(thread, state)},
                 .tid = thread.id.tid,
                 .stack = std::move(stack),
                 .thread_name = thread.name};
  return true;
}

Outcome SampledProcess::read_stack(Thread& thread, const Occasion& occasion, SharedText& stack) {
  const Outcome outcome = interpreter_->read_stack(thread.id, thread.trail, occasion, frames_);
  if (outcome != Outcome::read) return outcome;
  write_stack(frames_, announcement_.own_folder, text_);
  const bool is_as_before = thread.open && *thread.open->stack == text_;
  stack = is_as_before ? thread.open->stack : std::make_shared<const std::string>(text_);
  if (thread.name == nullptr || thread.name->empty()) {
    thread.name = std::make_shared<const std::string>(
        thread.id.tid == pid() ? "python" : name_of_thread(frames_));
  }
  thread.is_in_finalizer = status_->is_collecting && is_called_by_collector(frames_);
  return outcome;
}

// Python says only that some thread collects. That is the GIL's holder, unless the collector has
// called Python code and lost the GIL there. Without a GIL it stops all threads but its own.
bool SampledProcess::is_collector(const Thread& thread, ThreadState state) {
  if (!status_->is_collecting) return false;
  if (std::ranges::any_of(threads_, &Thread::is_in_finalizer)) return thread.is_in_finalizer;
  if (status_->is_gil_held) return status_->last_holder == thread.id.state;
  return interpreter_->is_free_threaded() && can_run(state);
}

void SampledProcess::repeat(Thread& thread, std::int64_t now_ns) {
  if (!thread.open) return;
  if (now_ns - thread.open->row.start_ns < longest_sample_ns) {
    ++thread.open->row.count;
    return;
  }
  Sample next = *thread.open;
  next.row.start_ns = now_ns;
  next.row.count = 1;
  close(thread, now_ns);
  thread.open = std::move(next);
}

void SampledProcess::close(Thread& thread, std::int64_t now_ns) {
  if (!thread.open) return;
  trace::StackSample& row = thread.open->row;
  row.weight_ns = row.duration_ns = std::max<std::int64_t>(now_ns - row.start_ns, 1);
  if (row.state == ThreadState::waiting_for_core) thread.watch.pay(row.weight_ns);
  if (thread.growth != 0) {
    growth_.hold(std::exchange(thread.growth, 0), std::move(*thread.open));
  } else {
    news_.samples.push_back(std::move(*thread.open));
  }
  thread.open.reset();
}

std::list<SampledProcess::Thread>::iterator SampledProcess::remove(
    std::list<Thread>::iterator thread, std::int64_t now_ns) {
  close(*thread, now_ns);
  if (thread->keeps_files) *spare_files_ += files_of_thread;
  return threads_.erase(thread);
}

// Of the memory that is the process's own: what is resident, less files and shared memory.
SampledProcess::Size SampledProcess::read_size() {
  static const std::int64_t page_bytes = sysconf(_SC_PAGESIZE);
  thread_local std::string buffer;
  const std::string_view text = statm_.read(buffer);
  const Size size{spool::read_clock_ns(CLOCK_MONOTONIC),
                  page_bytes * (number_at(text, 1).value_or(0) - number_at(text, 2).value_or(0))};
  if (size.bytes > 0) growth_.see(size.time_ns, size.bytes);
  return size;
}

void SampledProcess::measure_growth(std::int64_t lasting_ns) {
  const Size before = *std::exchange(size_before_, std::nullopt);
  const Size after = read_size();
  if (after.bytes <= before.bytes) return;
  const auto is_running = [&](const Thread& thread) {
    return thread.open && thread.open->row.start_ns == sampled_ns_ &&
           can_run(thread.open->row.state);
  };
  const auto length_ns = static_cast<double>((after.time_ns - before.time_ns) *
                                             std::ranges::count_if(threads_, is_running));
  for (Thread& thread : threads_) {
    if (is_running(thread))
      thread.growth =
          growth_.follow({before.bytes, after.bytes, length_ns}, after.time_ns + lasting_ns);
  }
}

bool SampledProcess::watch_size(std::int64_t now_ns) {
  if (has_ended() || !growth_.needs_close_watch(now_ns)) return false;
  read_size();
  return true;
}

News SampledProcess::take_news(std::int64_t now_ns) {
  growth_.release(has_ended() ? std::numeric_limits<std::int64_t>::max() : now_ns, news_.samples);
  return std::exchange(news_, {.python = news_.python, .has_ended = news_.has_ended});
}

}  // namespace stepscope::sampler
