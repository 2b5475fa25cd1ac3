// Streams, which order tasks or capture them into a graph.
#pragma once

#include <driver_types.h>

#include <memory>
#include <set>
#include <vector>

#include "tests/rig/machine/handles.h"
#include "tests/rig/machine/session.h"
#include "tests/rig/machine/tasks.h"

namespace stepscope::rig {

using NodeIndices = std::set<std::size_t>;

struct Node {
  Job job;
  NodeIndices after;  // Earlier ones.
};

struct Stream;

struct Capture {
  cudaStreamCaptureMode mode;
  const HostThread* thread;
  const Stream* origin;
  bool is_invalid = false;
  bool has_ended = false;
  std::vector<Node> nodes;

  // Throws, and makes the capture fail too.
  [[noreturn]] void refuse(cudaError_t status, const char* reason);
  void check_valid() const;
};

// The work that something comes after: tasks, or during a capture, nodes.
struct Position {
  Tasks tasks;
  std::shared_ptr<Capture> capture;
  NodeIndices nodes;
};

struct Stream : Position {
  std::uint32_t id;
  int device;
  unsigned flags = cudaStreamDefault;
  bool is_legacy = false;

  // What new work must follow, with the implicit order between the legacy and blocking streams.
  Tasks predecessors() const;
  // Queues the job, or captures it.
  void submit(Job job);
};

using Streams = Handles<cudaStream_t, Stream>;

cudaStream_t create_stream(unsigned flags);
// Knows the default streams too.
std::shared_ptr<Stream> find_stream(cudaStream_t handle);

// Refuses a call that is unsafe while a capture is open, as the capture modes say.
void refuse_during_capture();

// Tells the observer of a call that orders or waits, once `wait` has returned.
void observe_wait(Activity activity, const std::function<void()>& wait);

}  // namespace stepscope::rig
