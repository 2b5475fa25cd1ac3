#include "collector/probe/process.h"

#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <utility>

#include "collector/probe/census.h"
#include "collector/probe/identity.h"
#include "collector/probe/spool/launcher.h"

int stepscope_recording_flag = 0;

namespace stepscope::probe {
namespace {

// Forked children are mostly loader workers: many of them, each with few events.
constexpr std::size_t forked_spool_share = 8;

// Kept apart from the thread's state, since a thread may be named while nothing records.
[[gnu::tls_model("initial-exec")]] constinit thread_local char this_thread_name[64]{};

// An event may come between a failed call of the job's and its look at errno.
struct ErrnoKeeper {
  int value = errno;
  ~ErrnoKeeper() { errno = value; }
};

[[gnu::constructor]] void on_load() { Process::get(); }
[[gnu::destructor]] void on_unload() { Process::get().mark_exit(); }

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState* this_thread_state = nullptr;

Process& Process::get() {
  alignas(Process) static std::byte storage[sizeof(Process)];
  static auto* const process = new (storage) Process;
  return *process;
}

Process::Process() {
  pthread_key_create(&thread_exit_key_,
                     [](void* state) { get().release_thread(*static_cast<ThreadState*>(state)); });
  pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                 [] { get().start_over_in_child(); });
  if (const char* folder = secure_getenv(spool::folder_variable)) spool_folder_ = folder;
  spool_bytes_ = spool::count_from_environment(spool::size_variable).value_or(spool_bytes_);
  if (!spool_folder_.empty()) outside_plan_ = map_plan(spool_folder_.c_str());
  open_spool();
}

// The child makes its spool at its first event, so one that only runs a program makes none.
void Process::start_over_in_child() {
  if (session_) munmap(session_->spool.mapping().data(), session_->spool.mapping().size());
  session_.reset();
  addresses_ = {};
  this_thread_state = nullptr;
  pthread_setspecific(thread_exit_key_, nullptr);
  steps_ = {};
  forecast_ = {};
  forked_ = true;
  forget_census_after_fork();
  update_recording_flag();
  // The watchers hear of it later: another thread of the parent may have held their locks.
  if (!stepscope_is_recording()) stepscope_detail_flag = 0;
  mutex_.unlock();
}

bool Process::open_spool() {
  if (!session_ && !spool_folder_.empty()) {
    const ErrnoKeeper errno_keeper;
    // A loader lowers the variable while it starts its workers.
    const std::size_t bytes = std::min<std::size_t>(
        spool_bytes_ / (forked_ ? forked_spool_share : 1),
        spool::count_from_environment(spool::size_variable).value_or(spool_bytes_));
    use_mapping(map_shared_spool(spool_folder_.c_str(), bytes, identify_process(forked_)));
    if (!session_) spool_folder_.clear();
    update_recording_flag();
    update_detail(0);
  }
  return session_.has_value();
}

void Process::use_mapping(std::span<std::byte> mapping) {
  if (mapping.empty()) return;
  session_.emplace(addresses_.move_in(mapping));
  publish_all();
}

void Process::close_spool() {
  __atomic_store_n(&stepscope_recording_flag, 0, __ATOMIC_SEQ_CST);
  spool_folder_.clear();
  unmap_plan(std::exchange(outside_plan_, nullptr));
  if (session_) {
    ++spool_number;
    mark_exit();
    while (ThreadState* idle = session_->idle_states) {
      session_->idle_states = idle->next_idle;
      ThreadState::destroy(idle);
    }
    addresses_.vacate(session_->spool.mapping());
    session_.reset();
  }
  steps_ = {};
  forecast_ = {};
  update_detail(0);
}

bool Process::join(const char* folder, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  if (session_ && session_->inside != Inside::detached) return false;
  close_spool();
  forked_ = false;
  spool_folder_ = folder;
  spool_bytes_ = bytes;
  outside_plan_ = map_plan(folder);
  return open_spool();
}

void Process::leave() {
  const std::scoped_lock lock{mutex_};
  facts_.clear();
  if (!session_ || session_->inside == Inside::detached) {
    close_spool();
    return;
  }
  // A recording from inside has begun meanwhile, and goes on with this spool.
  spool_folder_.clear();
}

void Process::update_recording_flag() {
  const bool recording =
      session_ ? session_->inside == Inside::recording ||
                     (session_->spool.header().readers.load() & spool::outside_reader) != 0
               : !spool_folder_.empty();
  __atomic_store_n(&stepscope_recording_flag, recording ? 1 : 0, __ATOMIC_SEQ_CST);
}

// The most that any reader wants, of any step that may be running.
spool::Detail Process::planned_detail(std::int64_t steps_ahead) const {
  spool::Detail most = spool::Detail::off;
  const auto consider = [&](const spool::Plan* plan, std::int64_t first_step) {
    const auto [earliest, latest] = forecast_.running();
    most = plan == nullptr ? spool::Detail::on
                           : std::max({most, plan->detail_of(earliest + steps_ahead, first_step),
                                       plan->detail_of(latest + steps_ahead, first_step)});
  };
  if ((session_->spool.header().readers.load() & spool::outside_reader) != 0)
    consider(outside_plan_, 0);
  if (session_->inside == Inside::recording)
    consider(session_->inside_plan, session_->inside_first_step);
  return most;
}

// Ticks of 0 stand for a change that no step marks.
void Process::update_detail(std::uint64_t ticks) {
  if (!session_) {
    detail_.set(false, false, 0);
    return;
  }
  // A loader's worker cannot know the step. It keeps its ranges, and the recorder picks from them.
  const bool only_assists =
      outside_plan_ != nullptr && outside_plan_->is_limited() && facts_.contains("loader_worker");
  spool::Detail detail = only_assists ? spool::Detail::off : planned_detail();
  // A step without detail is a smaller loss than events that are dropped anywhere.
  if (ticks != 0)
    session_->is_recorder_behind = detail != spool::Detail::off && !session_->spool.has_room();
  if (session_->is_recorder_behind) detail = spool::Detail::off;
  const bool is_on = detail == spool::Detail::on;
  detail_.set(detail != spool::Detail::off, is_on || only_assists, ticks);
  session_->step_has_gap |= !is_on;
  session_->run_has_gap |= !is_on;
  if (session_->published_detail == is_on || !stepscope_is_recording()) return;
  const Spool& spool = session_->spool;
  const spool::DetailRecord record{
      .is_on = is_on, .order = spool.take_order(), .ticks = ticks != 0 ? ticks : spool.ticks()};
  if (session_->reserved_lane.append(record)) session_->published_detail = is_on;
}

void Process::watch_detail(DetailSwitch::Watcher watcher) {
  const std::scoped_lock lock{mutex_};
  detail_.watch(watcher);
}

bool Process::expects_detail() {
  const std::scoped_lock lock{mutex_};
  return session_ && std::max(planned_detail(), planned_detail(1)) != spool::Detail::off;
}

stepscope_site Process::site_of(const SiteKey& key) {
  if (const stepscope_site known = sites_.find(key)) return known;
  const std::scoped_lock lock{mutex_};
  const stepscope_site site = sites_.find_or_add(key);
  if (session_) publish_sites();
  return site;
}

void Process::describe(std::string_view key, std::string_view value) {
  if (key.empty()) return;
  const std::scoped_lock lock{mutex_};
  const auto fact = facts_.insert_or_assign(std::string{key}, value).first;
  if (!session_) return;
  publish_fact(fact->first, fact->second);
  update_detail(0);
}

void Process::publish_fact(const std::string& key, const std::string& value) {
  std::array<char, 2 * spool::max_name_bytes> text;
  const std::size_t key_bytes = key.copy(text.data(), spool::max_name_bytes);
  const spool::NoteRecord record{.key_bytes = static_cast<std::uint32_t>(key_bytes),
                                 .text_bytes = value.copy(&text[key_bytes], spool::max_name_bytes)};
  const auto tail = std::as_bytes(std::span{text}.first(key_bytes + record.text_bytes));
  if (!session_->reserved_lane.append(record, tail)) session_->spool.count_drop();
}

// For a new reader. The facts come first, since they say how to read the names.
void Process::publish_all() {
  for (const auto& [key, value] : facts_) publish_fact(key, value);
  sites_.unpublish();
  session_->published_detail.reset();
  publish_sites();
}

// Names that find the lane full are sent with the next name or step.
void Process::publish_sites() {
  sites_.publish([this](const SiteTable::Entry& entry) {
    const auto& [text, key, site] = entry;
    const spool::SiteRecord record{.site = site,
                                   .role = key.role,
                                   .line = key.line,
                                   .name_bytes = static_cast<std::uint32_t>(key.name.size()),
                                   .file_bytes = static_cast<std::uint32_t>(key.file.size())};
    return session_->reserved_lane.append(record, std::as_bytes(std::span{text}));
  });
}

void Process::write_step(stepscope_site name, const StepTracker::Report& report) {
  if (outside_plan_ == nullptr && !spool_folder_.empty()) {
    // The folder had been removed when we began, and its recorder may have restored it by now.
    const ErrnoKeeper errno_keeper;
    outside_plan_ = map_plan(spool_folder_.c_str());
  }
  publish_sites();
  const Spool& spool = session_->spool;
  const StepForecast::Effect effect = forecast_.see(report);
  const std::uint64_t dropped = spool.header().dropped_events.load(std::memory_order_relaxed);
  session_->step_has_gap |= std::exchange(session_->dropped_at_report, dropped) != dropped;
  session_->run_has_gap |= session_->step_has_gap;
  const bool lacks_detail =
      effect == StepForecast::Effect::restarts ? session_->run_has_gap : session_->step_has_gap;
  const spool::StepRecord record{.source = report.source,
                                 .order = spool.take_order(),
                                 .ticks = spool.ticks(),
                                 .number = report.number,
                                 .name = name,
                                 .is_first = report.is_first,
                                 .lacks_detail = lacks_detail};
  if (!session_->reserved_lane.append(record)) spool.count_drop();
  // A process that outlives `stepscope record` stops paying for it here.
  update_recording_flag();
  if (effect == StepForecast::Effect::none) return;
  session_->step_has_gap = false;
  update_detail(record.ticks);
}

ThreadState* Process::adopt_thread() noexcept {
  const ErrnoKeeper errno_keeper;
  const std::scoped_lock lock{mutex_};
  if (!open_spool()) return nullptr;
  pthread_setspecific(thread_exit_key_, nullptr);
  ThreadState::destroy(std::exchange(this_thread_state, nullptr));
  ThreadState* state = session_->idle_states;
  if (state != nullptr) {
    session_->idle_states = state->next_idle;
  } else {
    state = ThreadState::create(session_->spool, session_->thread_states++);
  }
  if (state == nullptr) {
    session_->spool.count_drop();
    return nullptr;
  }
  state->adopt(++session_->threads, this_thread_name);
  // This comes first, since pthread_setspecific may call an allocator that reports to us.
  this_thread_state = state;
  pthread_setspecific(thread_exit_key_, state);
  return state;
}

void Process::release_thread(ThreadState& state) {
  if (state.is_current()) state.abandon();
  this_thread_state = nullptr;
  const std::scoped_lock lock{mutex_};
  if (!state.is_current()) {
    ThreadState::destroy(&state);
    return;
  }
  state.next_idle = session_->idle_states;
  session_->idle_states = &state;
}

void Process::name_thread(std::string_view name) {
  this_thread_name[name.copy(this_thread_name, sizeof this_thread_name - 1)] = '\0';
  if (ThreadState* thread = current_thread()) thread->rename(name);
}

spool::AttachResult Process::attach(std::size_t bytes, const spool::Plan* plan,
                                    spool::Attachment& attachment) {
  const std::scoped_lock lock{mutex_};
  if (!open_spool()) use_mapping(map_private_spool(bytes, identify_process(forked_)));
  if (!session_) return spool::AttachResult::no_memory;
  if (session_->inside != Inside::detached) return spool::AttachResult::busy;

  Spool& spool = session_->spool;
  if (!stepscope_is_recording()) {
    steps_ = {};
    forecast_ = {};
    session_->step_has_gap = session_->run_has_gap = session_->is_recorder_behind = false;
    session_->dropped_at_report = spool.header().dropped_events.load();
  }
  attachment = {.view = spool.view(),
                .start = spool::read_clock_pair(spool.tick_source()),
                .dropped_before = spool.header().dropped_events.load(),
                .steps_before = forecast_.running().earliest};
  spool.add_reader(spool::inside_reader);
  publish_all();
  session_->inside = Inside::recording;
  session_->inside_plan = plan;
  session_->inside_first_step = attachment.steps_before;
  update_recording_flag();
  update_detail(0);
  return spool::AttachResult::attached;
}

void Process::stop() {
  const std::scoped_lock lock{mutex_};
  session_->inside = Inside::stopped;
  update_recording_flag();
  update_detail(0);
}

void Process::detach() {
  const std::scoped_lock lock{mutex_};
  session_->spool.remove_reader(spool::inside_reader);
  session_->inside = Inside::detached;
  update_recording_flag();
  update_detail(0);
}

// Takes no lock: a job may call exit from a signal handler that interrupted the probe.
void Process::mark_exit() {
  if (session_) session_->spool.header().exited = 1;
}

}  // namespace stepscope::probe
