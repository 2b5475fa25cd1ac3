#include "collector/probe/thread_state.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace stepscope::probe {
namespace {

bool is_operator(stepscope_site site) {
  const std::uint32_t kind = spool::kind_of(site);
  return kind == STEPSCOPE_KIND_OPERATOR || kind == STEPSCOPE_KIND_BACKWARD;
}

}  // namespace

std::atomic<std::uint32_t> spool_number{0};

// Not from malloc, since the event that needs the state may come from inside the job's allocator.
ThreadState* ThreadState::create(Spool& spool, std::size_t slot) {
  void* memory = mmap(nullptr, sizeof(ThreadState), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : new (memory) ThreadState{spool, slot};
}

void ThreadState::destroy(ThreadState* state) {
  if (state != nullptr) munmap(state, sizeof(ThreadState));
}

ThreadState::ThreadState(Spool& spool, std::size_t slot)
    : spool_{&spool},
      open_spans_{slot < spool::Header::thread_capacity ? &spool.header().open_spans[slot]
                                                        : &unshared_open_spans_},
      writer_{spool, spool::Lane::events} {}

void ThreadState::adopt(std::uint32_t thread, std::string_view name) {
  identity_ = {.thread = thread, .tid = syscall(SYS_gettid)};
  open_spans_->thread.store(thread, std::memory_order_relaxed);
  char system_name[17]{};
  prctl(PR_GET_NAME, system_name);
  rename(name.empty() ? system_name : name);
}

void ThreadState::rename(std::string_view name) {
  identity_.name[name.copy(identity_.name, sizeof identity_.name - 1)] = '\0';
  writer_.introduce(identity_);
}

void ThreadState::abandon() {
  while (depth_ > 0) end_innermost();
}

stepscope_range ThreadState::begin_loose(stepscope_site site) {
  // The last frame is never loose, since it also stands for the spans that are too deep to keep.
  if (depth_ + 1 >= max_depth) {
    spool_->count_drop();
    return {};
  }
  begin(site);
  frames_[depth_ - 1].is_loose = true;
  return {.start_ticks = innermost().start_ticks, .site = site};
}

void ThreadState::end_loose(stepscope_range range) {
  if (range.site == 0 || depth_ > max_depth) return;
  for (std::uint32_t depth = depth_; depth-- > 0;) {
    Frame& frame = frames_[depth];
    if (!frame.is_loose || frame.site != range.site || frame.start_ticks != range.start_ticks)
      continue;
    if (depth + 1 < depth_) {
      frame.detail_start = details_used_;
      raise(depth);
    }
    end_innermost();
    return;
  }
}

bool ThreadState::raise_nested_span() {
  std::uint32_t first_loose = depth_;
  while (first_loose > 0 && frames_[first_loose - 1].is_loose) --first_loose;
  if (first_loose == 0) return false;
  const std::uint32_t nested = first_loose - 1;
  // The loose spans outlive its details and its module.
  for (Frame& loose : std::span{frames_ + first_loose, frames_ + depth_}) {
    loose.detail_start = frames_[nested].detail_start;
    loose.module = nested > 0 ? frames_[nested - 1].module : 0;
  }
  raise(nested);
  return true;
}

void ThreadState::raise(std::uint32_t depth) {
  std::rotate(frames_ + depth, frames_ + depth + 1, frames_ + depth_);
  for (; depth < depth_; ++depth) show(depth);
}

stepscope_origin ThreadState::begin_operator(const stepscope_operator& description,
                                             std::uint64_t sequence) {
  const stepscope_origin* forward = description.forward;
  stepscope_site owning_module = description.module != 0 ? description.module : module();
  if (forward != nullptr) owning_module = forward->module;
  const std::uint32_t detail_start = details_used_;
  if (depth_ < max_depth) stash(description, forward != nullptr ? forward->sequence : sequence);
  push(description.site, owning_module, detail_start);
  return {.sequence = sequence, .site = description.site, .module = owning_module};
}

void ThreadState::label(std::int64_t key, std::int64_t bytes) {
  const spool::OperatorDetail detail{.sequence = static_cast<std::uint64_t>(key),
                                     .flops = -1,
                                     .bytes = bytes,
                                     .input_count = spool::OperatorDetail::is_label};
  label(std::as_bytes(std::span{&detail, 1}));
}

void ThreadState::label(std::span<const std::byte> tail) {
  if (depth_ > 0 && depth_ <= max_depth && !is_operator(innermost().site)) attach(tail);
}

void ThreadState::tie_to_forward(const stepscope_origin& forward) {
  if (depth_ == 0 || depth_ > max_depth) return;
  Frame& frame = frames_[depth_ - 1];
  if (spool::kind_of(frame.site) != STEPSCOPE_KIND_BACKWARD) return;
  frame.module = forward.module;
  show(depth_ - 1);
  const spool::OperatorDetail detail{
      .sequence = forward.sequence, .flops = -1, .bytes = -1, .forward = forward.site};
  attach(std::as_bytes(std::span{&detail, 1}));
}

void ThreadState::attach(std::span<const std::byte> tail) {
  const Frame& frame = innermost();
  if (frame.detail_start + tail.size() > sizeof details_) return;
  std::memcpy(details_ + frame.detail_start, tail.data(), tail.size());
  details_used_ = frame.detail_start + tail.size();
}

// Keeps as many inputs as fit in a record.
void ThreadState::stash(const stepscope_operator& description, std::uint64_t sequence) {
  const std::size_t room = std::min(spool::max_tail_bytes, sizeof details_ - details_used_);
  if (room < sizeof(spool::OperatorDetail)) return;
  spool::OperatorDetail detail{
      .sequence = sequence,
      .flops = description.flops,
      .bytes = description.bytes,
      .forward = description.forward != nullptr ? description.forward->site : 0};
  std::byte* start = details_ + details_used_;
  std::size_t used = sizeof detail;
  const std::uint32_t count = description.inputs != nullptr ? description.input_count : 0;
  for (const stepscope_tensor& tensor : std::span{description.inputs, count}) {
    const spool::InputDetail input{.rank = tensor.sizes != nullptr ? tensor.rank : 0,
                                   .dtype = tensor.dtype};
    if (used + sizeof input + input.rank * sizeof(std::int64_t) > room) break;
    std::memcpy(start + used, &input, sizeof input);
    used += sizeof input;
    for (const std::int64_t size : std::span{tensor.sizes, input.rank}) {
      std::memcpy(start + used, &size, sizeof size);
      used += sizeof size;
    }
    ++detail.input_count;
  }
  std::memcpy(start, &detail, sizeof detail);
  details_used_ += used;
}

stepscope_site ThreadState::owner() const {
  for (std::uint32_t depth = std::min(depth_, max_depth); depth > 0; --depth) {
    const stepscope_site site = frames_[depth - 1].site;
    if (is_operator(site)) return site;
  }
  return depth_ == 0 ? 0 : innermost().site;
}

}  // namespace stepscope::probe
