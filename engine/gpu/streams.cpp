#include "engine/gpu/streams.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#include "engine/gpu/loading.h"

namespace stepscope::engine::gpu {
namespace {

// Plain data, since tensors in static storage are still used after a thread's objects have died.
constinit thread_local std::array<CUstream_st*, max_devices> current_streams{};
constinit thread_local bool is_capturing = false;
std::atomic<int> running_captures = 0;

class Lender {
 public:
  Queue lend(int device, Purpose purpose) {
    const std::scoped_lock lock{mutex_};
    for (Entry& entry : entries_) {
      if (entry.is_lent || entry.queue.device != device || entry.purpose != purpose) continue;
      entry.is_lent = true;
      return entry.queue;
    }
    const Queue queue = runtime().make_queue(device, purpose == Purpose::urgent);
    entries_.push_back({queue, purpose, true});
    return queue;
  }

  void take_back(Queue queue) {
    const std::scoped_lock lock{mutex_};
    std::ranges::find(entries_, queue, &Entry::queue)->is_lent = false;
  }

  bool is_lent_for(Purpose purpose, Queue queue) {
    const std::scoped_lock lock{mutex_};
    const auto entry = std::ranges::find(entries_, queue, &Entry::queue);
    return entry != entries_.end() && entry->is_lent && entry->purpose == purpose;
  }

 private:
  struct Entry {
    Queue queue;
    Purpose purpose;
    bool is_lent;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

Lender& lender() {
  static auto* const only = new Lender;
  return *only;
}

struct CaptureFlags {
  CaptureFlags() {
    is_capturing = true;
    ++running_captures;
  }
  ~CaptureFlags() {
    is_capturing = false;
    --running_captures;
  }
};

}  // namespace

Queue current_queue(Device device) {
  return device.is_cuda() ? Queue{device.index(), current_streams.at(device.index())} : Queue{};
}

Queue set_current_queue(Queue queue) {
  return {queue.device, std::exchange(current_streams[queue.device], queue.stream)};
}

std::unique_ptr<Event> mark(Queue queue) {
  std::unique_ptr<Event> event = runtime().make_event(queue.device, false);
  event->record(queue);
  return event;
}

void wait_for(Queue waiter, Queue other) {
  if (waiter != other && waiter.is_on_gpu() && other.is_on_gpu()) mark(other)->hold_back(waiter);
}

std::shared_ptr<const Queue> borrow_queue(int device, Purpose purpose) {
  return {new Queue{lender().lend(device, purpose)}, [](const Queue* queue) {
            lender().take_back(*queue);
            delete queue;
          }};
}

bool belongs_to_graph(Queue queue) { return lender().is_lent_for(Purpose::graph, queue); }

std::unique_ptr<CapturedWork> capture(Queue queue, const std::function<void()>& work) {
  const QueueScope scope{queue};
  const CaptureFlags flags;
  runtime().begin_capture(queue);
  std::exception_ptr first_error;
  std::unique_ptr<CapturedWork> captured;
  try {
    work();
  } catch (...) {
    first_error = std::current_exception();
  }
  try {
    captured = runtime().end_capture(queue);
  } catch (...) {
    if (!first_error) throw;
  }
  if (first_error) std::rethrow_exception(first_error);
  return captured;
}

bool is_this_thread_capturing() { return is_capturing; }
bool is_any_thread_capturing() { return running_captures > 0; }

}  // namespace stepscope::engine::gpu
