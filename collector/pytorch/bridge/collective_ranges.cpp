// What a back end's range covers differs:
// - gloo runs a collective on a thread of its own, and the range is that run.
// - NCCL's covers the launch of a kernel. The calls of a batch share one, which comes after them.
// - That of a send or a receive on the host ends only when someone has waited for it. If the thread
//   did other work meanwhile and the wait did not block, the transfer was done at some unknown time
//   before. A send is then shown where it was asked for, and a receive where it was needed.
#include "collective_ranges.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>

namespace stepscope::bridge {
namespace {

using Clock = std::chrono::steady_clock;

// A wait that finds its transfer done takes less.
constexpr std::chrono::microseconds shortest_block{200};
// From asking for a transfer to waiting for it at once takes less, other waits aside.
constexpr std::chrono::microseconds shortest_work{500};
constexpr std::size_t largest_batch = 4096;

std::atomic<int> open_host_collectives{0};

struct Moment {
  static Moment now(stepscope_site site) { return {stepscope_start_range(site), Clock::now()}; }

  stepscope_range range{};
  Clock::time_point time;
};

}  // namespace

struct CollectiveThread {
  struct Unsourced {
    std::shared_ptr<CollectiveCall> call;
    stepscope_range from{};
    stepscope_range until{};
  };

  std::vector<std::shared_ptr<CollectiveCall>> batch;  // Those on a GPU that showed no range.
  std::shared_ptr<CollectiveCall> latest_on_gpu;
  bool calls_on_host = false;
  Moment wait;               // Its range is all zero outside a wait.
  Clock::duration waited{};  // In all that have ended.
  Unsourced unsourced;       // A receive from any rank that this wait has ended.
};

namespace {

CollectiveThread& collectives_of(Thread& thread) {
  if (thread.collectives == nullptr) thread.collectives = std::make_shared<CollectiveThread>();
  return *thread.collectives;
}

class Silence final : public Context {
 public:
  void end() override {}
};

class HostCollective final : public Context {
 public:
  HostCollective(std::string_view name, std::shared_ptr<CollectiveCall> call, Thread& thread)
      : range_{name, call->place, thread}, call_{std::move(call)} {
    ++open_host_collectives;
    ++call_->ranges_open;
    stepscope_log_collective(&call_->facts, STEPSCOPE_PROGRESS_STARTED);
    range_.label(call_->begin_part());
  }

  void end() override {
    range_.end();
    if (--call_->ranges_open == 0) stepscope_log_collective(&call_->facts, STEPSCOPE_PROGRESS_DONE);
    --open_host_collectives;
  }

 private:
  Range range_;
  std::shared_ptr<CollectiveCall> call_;
};

class HostTransfer final : public Context {
 public:
  HostTransfer(std::string_view name, std::shared_ptr<CollectiveCall> call, Thread& thread)
      : call_{std::move(call)},
        start_{Moment::now(range_site(name, call_->place))},
        waited_before_{collectives_of(thread).waited} {
    ++call_->ranges_begun;
    stepscope_log_collective(&call_->facts, STEPSCOPE_PROGRESS_STARTED);
  }

  void end() override {
    stepscope_log_collective(&call_->facts, STEPSCOPE_PROGRESS_DONE);
    const Moment now = Moment::now(start_.range.site);
    stepscope_range from{call_->issued.start_ticks, start_.range.site};
    stepscope_range until = now.range;
    Thread* const thread = Thread::existing();
    CollectiveThread* const waiter = thread != nullptr ? thread->collectives.get() : nullptr;
    const bool is_in_wait = waiter != nullptr && waiter->wait.range.site != 0;
    if (is_in_wait && now.time - waiter->wait.time < shortest_block &&
        waiter->wait.time - start_.time - (waiter->waited - waited_before_) > shortest_work) {
      if (call_->facts.direction == STEPSCOPE_DIRECTION_SEND) {
        until = start_.range;
      } else {
        from.start_ticks = waiter->wait.range.start_ticks;
      }
    }
    if (is_in_wait && call_->facts.peer_rank < 0) {
      waiter->unsourced = {call_, from, until};
    } else {
      stepscope_report_transfer(&call_->facts, from, until);
    }
  }

 private:
  std::shared_ptr<CollectiveCall> call_;
  Moment start_;
  Clock::duration waited_before_;
};

std::unique_ptr<Context> begin_launch(std::string_view name, Place place,
                                      const stepscope_collective& label, Thread& thread) {
  auto range = std::make_unique<Range>(name, place, thread);
  range->label(label);
  return range;
}

// A span has one label, so each call of a batch gets a mark. The kernel stands for the first by
// sender and receiver, which two ranks that exchange only with each other choose alike.
std::unique_ptr<Context> begin_batch(std::string_view name, Thread& thread) {
  CollectiveThread& state = collectives_of(thread);
  const auto batch = std::exchange(state.batch, {});
  const std::shared_ptr<CollectiveCall> latest = std::exchange(state.latest_on_gpu, nullptr);
  if (batch.empty())
    return latest != nullptr ? begin_launch(name, latest->place, latest->facts, thread) : nullptr;
  const auto route_of = [](const stepscope_collective& facts) {
    return facts.direction == STEPSCOPE_DIRECTION_SEND ? std::pair{facts.place, facts.peer_place}
                                                       : std::pair{facts.peer_place, facts.place};
  };
  const CollectiveCall* first = batch.front().get();
  for (const auto& call : batch) {
    if (route_of(call->facts) < route_of(first->facts)) first = call.get();
    stepscope_begin(call->facts.site);
    stepscope_label_collective(&call->facts);
    stepscope_end();
  }
  return begin_launch(name, first->place, first->facts, thread);
}

}  // namespace

std::unique_ptr<Context> begin_collective_range(const at::RecordFunction& function,
                                                Thread& thread) {
  const std::string_view name = function.name();
  const std::string_view back_end = name.substr(0, name.find(':'));
  std::shared_ptr<CollectiveCall> call = CollectiveCall::running();
  const std::string_view action = name.substr(back_end.size());
  const bool is_batch = action == ":coalesced" || action == ":batch_op_issue";
  if (call == nullptr) return is_batch ? begin_batch(name, thread) : nullptr;
  if (back_end != "gloo" && back_end != "mpi") {
    const stepscope_collective part = call->begin_part();
    return begin_launch(name, call->place, is_batch ? call->facts : part, thread);
  }
  const bool is_transfer =
      name.find(":send") != std::string_view::npos || name.find(":recv") != std::string_view::npos;
  if (call->has_own_span || is_transfer != call->is_pair()) return std::make_unique<Silence>();
  if (is_transfer) return std::make_unique<HostTransfer>(name, std::move(call), thread);
  return std::make_unique<HostCollective>(name, std::move(call), thread);
}

void see_return(const std::shared_ptr<CollectiveCall>& call) {
  CollectiveThread& state = collectives_of(Thread::current());
  state.calls_on_host = call->is_queued;
  if (call->is_queued) return;
  state.latest_on_gpu = call;
  if (call->ranges_begun > 0) {
    state.batch.clear();
  } else if (state.batch.size() < largest_batch) {
    state.batch.push_back(call);
  }
}

extern "C" {

STEPSCOPE_API bool stepscope_bridge_is_in_collective() { return open_host_collectives > 0; }

// Returns false, and must not be ended, if the wait is for a GPU and so does not block.
STEPSCOPE_API bool stepscope_bridge_begin_wait() {
  constexpr std::string_view name = "Work.wait";
  Thread* const thread = Thread::existing();
  CollectiveThread* const state = thread != nullptr ? thread->collectives.get() : nullptr;
  if (state == nullptr || !state->calls_on_host || state->wait.range.site != 0) return false;
  const Place place = thread->callers.find_place(innermost_frame());
  state->wait = {
      stepscope_begin_loose(stepscope_site_of(STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_COLLECTIVE_WAIT,
                                              name.data(), name.size(), place.file, place.line)),
      Clock::now()};
  return true;
}

// Returns whether it has ended a receive from any rank, whose sender must be told next.
STEPSCOPE_API bool stepscope_bridge_end_wait() {
  CollectiveThread& state = *Thread::existing()->collectives;
  stepscope_end_loose(std::exchange(state.wait.range, {}));
  state.waited += Clock::now() - state.wait.time;
  return state.unsourced.call != nullptr;
}

STEPSCOPE_API void stepscope_bridge_tell_sender(std::int64_t sender) {
  const auto [call, from, until] = std::exchange(Thread::existing()->collectives->unsourced, {});
  stepscope_collective facts = call->facts;
  call->group->number(facts, sender);
  stepscope_log_collective(&facts, STEPSCOPE_PROGRESS_DONE);
  stepscope_report_transfer(&facts, from, until);
}
}

}  // namespace stepscope::bridge
