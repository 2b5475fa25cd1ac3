// The calls of probe.h for sites, spans, counters and steps. Memory and compiles have their own
// files.
#include <stepscope/probe.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <exception>
#include <string_view>

#include "collector/probe/census.h"
#include "collector/probe/gpu.h"
#include "collector/probe/process.h"
#include "collector/probe/tallies.h"

namespace spool = stepscope::spool;
using namespace stepscope::probe;

namespace {

std::atomic<std::uint64_t> next_sequence{1};

std::string_view text_of(const char* text) {
  return text != nullptr ? std::string_view{text}.substr(0, spool::max_name_bytes) : "";
}

template <class Count>
void report_step(std::string_view source_name, Count count) noexcept {
  if (!stepscope_is_recording()) return;
  take_census_if_due();
  report_tallies();
  try {
    Process::get().report_step(source_name, count);
    follow_detail_with_tallies();
    tell_gpu_tracer_of_step();
  } catch (const std::exception&) {
    if (const ThreadState* thread = recording_thread()) thread->spool().count_drop();
  }
}

}  // namespace

stepscope_site stepscope_site_of(stepscope_kind kind, stepscope_role role, const char* name,
                                 size_t name_size, const char* file, uint32_t line) {
  const SiteKey key{
      .kind = std::min<std::uint32_t>(kind, STEPSCOPE_KIND_MARK),
      .role = role,
      .line = line,
      .name = {name, name != nullptr ? std::min(name_size, spool::max_name_bytes) : 0},
      .file = text_of(file)};
  try {
    return Process::get().site_of(key);
  } catch (const std::exception&) {
    return SiteTable::nameless(key);
  }
}

void stepscope_watch_detail(void (*tell)(int wants_detail)) { Process::get().watch_detail(tell); }

void stepscope_begin(stepscope_site site) {
  if (ThreadState* thread = recording_thread()) thread->begin(site);
}

// Also while nothing records: the span may have begun before the recording stopped.
void stepscope_end() {
  if (ThreadState* thread = current_thread()) thread->end();
}

void stepscope_label(int64_t key, int64_t bytes) {
  if (ThreadState* thread = recording_thread()) thread->label(key, bytes);
}

void stepscope_mark(stepscope_site site) {
  ThreadState* thread = recording_thread();
  if (thread == nullptr) return;
  const std::uint64_t ticks = thread->spool().ticks();
  if (!is_kept(site, ticks)) return;
  thread->write(spool::SpanRecord{
      .site = site, .start_ticks = ticks, .end_ticks = ticks, .module = thread->module()});
}

stepscope_range stepscope_start_range(stepscope_site site) {
  const ThreadState* thread = recording_thread();
  if (thread == nullptr) return {};
  return {.start_ticks = thread->spool().ticks(), .site = site};
}

void stepscope_end_range(stepscope_range range) {
  ThreadState* thread = recording_thread();
  if (thread == nullptr || range.site == 0 || !is_kept(range.site, range.start_ticks)) return;
  thread->write(spool::SpanRecord{.site = range.site,
                                  .start_ticks = range.start_ticks,
                                  .end_ticks = thread->spool().ticks(),
                                  .is_threadless = 1});
}

stepscope_range stepscope_begin_loose(stepscope_site site) {
  ThreadState* thread = recording_thread();
  return thread != nullptr ? thread->begin_loose(site) : stepscope_range{};
}

void stepscope_end_loose(stepscope_range range) {
  if (ThreadState* thread = current_thread()) thread->end_loose(range);
}

stepscope_origin stepscope_begin_operator(const stepscope_operator* description) {
  take_census_if_due();
  ThreadState* thread = recording_thread();
  if (thread == nullptr) return {};
  return thread->begin_operator(
      description != nullptr ? *description : stepscope_operator{.flops = -1, .bytes = -1},
      next_sequence.fetch_add(1, std::memory_order_relaxed));
}

void stepscope_tie_to_forward(const stepscope_origin* forward) {
  ThreadState* thread = recording_thread();
  if (thread != nullptr && forward != nullptr) thread->tie_to_forward(*forward);
}

void stepscope_counter(stepscope_site site, double value) {
  ThreadState* thread = recording_thread();
  if (thread == nullptr) return;
  thread->write(
      spool::CounterRecord{.site = site, .ticks = thread->spool().ticks(), .value = value});
}

void stepscope_name_thread(const char* name) { Process::name_thread(text_of(name)); }

void stepscope_describe_process(const char* key, const char* value) {
  try {
    Process::get().describe(text_of(key), text_of(value));
    if (text_of(key) == "loader_worker") allow_counting();
  } catch (const std::exception&) {
    if (const ThreadState* thread = recording_thread()) thread->spool().count_drop();
  }
}

void stepscope_report_omission(const char* message) {
  if (recording_thread() == nullptr) return;
  const std::string_view text = text_of(message);
  Process::get().write_reserved(spool::NoteRecord{.text_bytes = text.size()},
                                std::as_bytes(std::span{text}));
}

void stepscope_step() {
  report_step("marks", [](StepTracker& steps) { return steps.mark(); });
}

void stepscope_optimizer_step(uint64_t instance, const char* name) {
  if (!stepscope_is_recording()) return;
  char source_name[128] = "optimizer";
  if (!text_of(name).empty()) std::snprintf(source_name, sizeof source_name, "optimizer %s", name);
  stepscope_source_step(instance, source_name);
}

void stepscope_source_step(uint64_t instance, const char* name) {
  report_step(text_of(name), [&](StepTracker& steps) { return steps.optimizer_step(instance); });
}

void stepscope_batch_done() {
  report_step("loader", [](StepTracker& steps) { return steps.batch_done(); });
}

spool::AttachResult stepscope_private_attach(std::size_t bytes, const spool::Plan* plan,
                                             spool::Attachment* attachment) {
  const auto result = Process::get().attach(bytes, plan, *attachment);
  if (result == spool::AttachResult::attached) {
    stop_counting();
    census_is_due = true;
    take_census();
  }
  return result;
}

void stepscope_private_stop() {
  take_census_if_due();
  stop_counting();
  Process::get().stop();
}

void stepscope_private_detach() { Process::get().detach(); }

bool stepscope_private_join(const char* folder, std::size_t bytes) try {
  if (!Process::get().join(folder, bytes)) return false;
  forget_lost_memory_events();
  stop_counting();
  census_is_due = true;
  take_census();
  return true;
} catch (const std::exception&) {
  return false;
}

void stepscope_private_leave() {
  take_census_if_due();
  stop_counting();
  Process::get().leave();
}
