#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collector/sampler/code_cache.h"
#include "collector/sampler/memory.h"
#include "collector/sampler/python_layout.h"

namespace stepscope::sampler {

// What must be known of a Python to read it.
struct PythonAddresses {
  std::uint64_t version = 0;  // As sys.hexversion.
  Address runtime = 0;        // Of _PyRuntime.
  Address code_type = 0;
};

struct Frame {
  const Code* code = nullptr;
  std::uint32_t line = 0;
};

// Reads the threads and stacks of a Python's main interpreter, which runs on meanwhile.
//
// It takes no lock and needs nothing of the process, so it reads a hung one as well. Any pointer
// may be stale by the time that it is followed: every read is bounded, every frame must lead to a
// code object, and a stack must end as stacks do. It follows no pointer to a variable.
class Interpreter {
 public:
  struct Thread {
    Address state = 0;
    std::int64_t tid = 0;
  };
  struct Status {
    Address first_thread = 0;  // A new thread comes first.
    Address last_holder = 0;   // Of the GIL.
    bool is_gil_held = false;
    bool is_collecting = false;
  };
  // What one reading of a thread's stack leaves for the next.
  struct Trail {
    Snapshot snapshot;
    Address outermost = 0;
  };
  enum class Outcome { read, torn, ended };

  // Null if that Python is not known, or is not there.
  static std::unique_ptr<Interpreter> open(Memory& memory, const PythonAddresses& python);

  std::optional<Status> read_status();
  // Those that are running Python code. A list that changes meanwhile may come out short.
  std::vector<Thread> read_threads();
  // Innermost first. The frames are valid until the next call. It tries a few times.
  Outcome read_stack(const Thread& thread, Trail& trail, const Occasion& occasion,
                     std::vector<Frame>& frames);

  // Whether a thread that sleeps on this address waits for the GIL.
  bool is_part_of_gil(Address address) const { return address - gil_ < layout_.gil.size; }
  bool is_free_threaded() const { return layout_.is_free_threaded; }

 private:
  Interpreter(Memory& memory, const PythonLayout& layout, const PythonAddresses& python,
              Address interpreter);

  Outcome try_stack(const Thread& thread, Trail& trail, const Occasion& occasion,
                    std::vector<Frame>& frames);
  std::size_t thread_size() const;
  std::int64_t tid_in(std::string_view state, Snapshot& snapshot) const;
  Address innermost_frame(std::string_view state, Snapshot& snapshot) const;
  bool add_frame(std::string_view frame, Snapshot& snapshot, const Occasion& occasion,
                 std::vector<Frame>& frames);

  Memory* memory_;
  PythonLayout layout_;
  Address interpreter_;
  Address gil_;
  CodeCache codes_;
};

}  // namespace stepscope::sampler
