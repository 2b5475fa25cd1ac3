// Which stream each thread is using, and the order between streams.
#pragma once

#include <stepscope/device.hpp>

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/gpu/runtime.h"

namespace stepscope::engine::gpu {

// This thread's. That of another kind of device is the host's.
Queue current_queue(Device device);
// Returns the one that it replaces.
Queue set_current_queue(Queue queue);

// While one lives, this thread's work for that GPU goes to the queue. The host's changes nothing.
class QueueScope {
 public:
  explicit QueueScope(Queue queue) : outer_{queue.is_on_gpu() ? set_current_queue(queue) : queue} {}
  ~QueueScope() {
    if (outer_.is_on_gpu()) set_current_queue(outer_);
  }
  QueueScope(const QueueScope&) = delete;
  QueueScope& operator=(const QueueScope&) = delete;

 private:
  Queue outer_;
};

// Marks the end of what is queued so far.
std::unique_ptr<Event> mark(Queue queue);
// What `waiter` is given from now on runs after all that `other` has now. The host does not wait.
void wait_for(Queue waiter, Queue other);

enum class Purpose : std::uint8_t {
  ordinary,
  urgent,
  // Memory that was allocated on it is a graph's private pool: nothing else takes it or frees it.
  graph,
};

// A stream for the holder's own use. Afterwards it is lent again and not destroyed, since cached
// memory and autograd may still name it.
std::shared_ptr<const Queue> borrow_queue(int device, Purpose purpose);
bool belongs_to_graph(Queue queue);

// Records what `work` queues on this thread, and runs none of it. The queue is a graph's.
std::unique_ptr<CapturedWork> capture(Queue queue, const std::function<void()>& work);
bool is_this_thread_capturing();
bool is_any_thread_capturing();

}  // namespace stepscope::engine::gpu
