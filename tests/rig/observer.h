// Tells the double of CUPTI what happens on the rig.
#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>

namespace stepscope::rig {

// An API call. Calls that the rig makes to itself are not seen.
struct Call {
  const char* name = nullptr;     // "cudaMemcpyAsync", or "cuInit" for the driver. Never freed.
  std::uint32_t correlation = 0;  // From 1.
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;  // This and the status are 0 until it ends.
  int status = 0;
};

enum class MemoryKind : std::uint8_t { pageable, pinned, device };

// Something that a device did, or that the host waited for.
struct Activity {
  enum class Kind : std::uint8_t {
    kernel,
    copy,
    memset,
    event_record,  // Told during the call, as are the four below.
    stream_wait_event,
    event_sync,
    stream_sync,
    device_sync,
  };

  Kind kind = Kind::kernel;
  std::uint32_t correlation = 0;  // Of the call that queued it: for a node, the graph's launch.
  int device = 0;                 // Each has one context.
  std::uint32_t stream = 0;       // As cudaStreamGetId gives it, or 0 if there is none.
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint32_t graph = 0;  // Both are 0 outside graphs.
  std::uint64_t graph_node = 0;

  const char* name = nullptr;  // A kernel's, mangled. Never freed.
  dim3 blocks;
  dim3 threads;

  std::size_t bytes = 0;  // Of a copy or a memset.
  MemoryKind source = MemoryKind::device;
  MemoryKind destination = MemoryKind::device;
  int source_device = 0;  // These differ in a copy between peers.
  int destination_device = 0;
  bool is_async = false;
  int value = 0;  // A memset's.

  std::uint32_t event = 0;       // From 1.
  std::uint64_t event_sync = 0;  // Numbers each record of an event; a wait has that of its record.
};

// Calls are told on the thread that makes them, and a device's work on the thread that waits for
// it. The rig's lock may be held, so an observer may use only the driver's device queries.
class Observer {
 public:
  virtual ~Observer() = default;

  // The clock of all times above.
  virtual std::uint64_t now_ns() = 0;
  virtual void call_began(const Call&) {}
  virtual void call_ended(const Call&) {}
  virtual void happened(const Activity&) {}
};

// Sets the one observer, or none. It must never be destroyed: calls are made during exit.
void observe(Observer* observer);

}  // namespace stepscope::rig
