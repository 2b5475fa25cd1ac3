#pragma once

#include <stepscope/probe.h>

#include <atomic>
#include <cstdint>
#include <string_view>

#include "collector/probe/detail_switch.h"
#include "collector/probe/spool_writer.h"

namespace stepscope::probe {

// Goes up whenever the process gives up a spool, which makes all states of threads out of date.
extern std::atomic<std::uint32_t> spool_number;

// A thread's open spans and its place in the spool. When the thread ends, the next new thread takes
// it over with its half-filled chunk, so short-lived threads do not use up the spool.
class ThreadState {
 public:
  // `slot` counts the states of the spool; the first few hundred show their open spans in it.
  // Null if there is no memory.
  static ThreadState* create(Spool& spool, std::size_t slot);
  // Only for a state that is out of date, and that no other thread has.
  static void destroy(ThreadState* state);

  bool is_current() const { return spool_number_ == spool_number.load(std::memory_order_relaxed); }

  // Gives the state to the calling thread. An empty name stands for the system's.
  void adopt(std::uint32_t thread, std::string_view name);
  void rename(std::string_view name);
  // Ends the spans that the thread left open.
  void abandon();

  void begin(stepscope_site site) { push(site, module(), details_used_); }
  stepscope_origin begin_operator(const stepscope_operator& description, std::uint64_t sequence);

  void label(std::int64_t key, std::int64_t bytes);
  // With a whole tail, which begins with an OperatorDetail.
  void label(std::span<const std::byte> tail);
  void tie_to_forward(const stepscope_origin& forward);

  // Ends the innermost span that is not loose.
  void end() {
    if (depth_ > 0 && (!innermost().is_loose || raise_nested_span())) end_innermost();
  }

  // A loose span may end while spans that began after it are open.
  stepscope_range begin_loose(stepscope_site site);
  void end_loose(stepscope_range range);

  // Counts the record as dropped if the spool is full.
  template <class Record>
  void write(const Record& record, std::span<const std::byte> tail = {}) {
    if (!writer_.append(record, tail)) spool_->count_drop();
  }

  stepscope_site module() const { return depth_ == 0 ? 0 : innermost().module; }
  // The innermost operator, or failing that the innermost span.
  stepscope_site owner() const;

  std::uint32_t thread() const { return identity_.thread; }
  Spool& spool() const { return *spool_; }
  ChunkWriter& writer() { return writer_; }

  ThreadState* next_idle = nullptr;

 private:
  static constexpr std::uint32_t max_depth = 4096;

  struct Frame {
    std::uint64_t start_ticks;
    stepscope_site site;
    stepscope_site module;
    std::uint32_t detail_start;
    bool is_loose;
  };

  ThreadState(Spool& spool, std::size_t slot);

  const Frame& innermost() const { return frames_[std::min(depth_, max_depth) - 1]; }

  void push(stepscope_site site, stepscope_site module, std::uint32_t detail_start) {
    if (spool::kind_of(site) == STEPSCOPE_KIND_MODULE) module = site;
    if (depth_ < max_depth) {
      frames_[depth_] = {spool_->ticks(), site, module, detail_start, false};
      show(depth_);
    }
    open_spans_->depth.store(++depth_, std::memory_order_release);
  }

  // Puts a frame into the spool, where it tells what a killed job was doing.
  void show(std::uint32_t depth) {
    if (depth >= spool::OpenSpans::capacity) return;
    auto& entry = open_spans_->entries[depth];
    entry.start_ticks.store(frames_[depth].start_ticks, std::memory_order_relaxed);
    entry.site.store(frames_[depth].site, std::memory_order_relaxed);
    entry.module.store(frames_[depth].module, std::memory_order_relaxed);
  }

  void end_innermost() {
    const std::uint64_t end_ticks = spool_->ticks();
    open_spans_->depth.store(--depth_, std::memory_order_relaxed);
    if (depth_ >= max_depth) [[unlikely]] {
      spool_->count_drop();
      return;
    }
    const Frame& frame = frames_[depth_];
    const std::span tail{details_ + frame.detail_start, details_ + details_used_};
    details_used_ = frame.detail_start;
    if (!stepscope_is_recording() || !is_kept(frame.site, frame.start_ticks)) return;
    const spool::SpanRecord record{.site = frame.site,
                                   .start_ticks = frame.start_ticks,
                                   .end_ticks = end_ticks,
                                   .module = frame.module};
    write(record, tail);
  }

  // Makes a frame the innermost, so that it can end.
  void raise(std::uint32_t depth);
  // Returns false if all open spans are loose.
  bool raise_nested_span();

  // Gives the innermost span this tail, in place of any that it has.
  void attach(std::span<const std::byte> tail);
  void stash(const stepscope_operator& description, std::uint64_t sequence);

  Spool* spool_;
  spool::OpenSpans* open_spans_;
  std::uint32_t spool_number_ = spool_number.load(std::memory_order_relaxed);
  std::uint32_t depth_ = 0;
  std::uint32_t details_used_ = 0;
  ChunkWriter writer_;
  spool::ThreadRecord identity_{};
  spool::OpenSpans unshared_open_spans_;
  // These two are left uninitialised, so that only the pages in use take memory.
  Frame frames_[max_depth];
  // The tails of the open operators' records, innermost last.
  std::byte details_[4 * spool::max_tail_bytes];
};

}  // namespace stepscope::probe
