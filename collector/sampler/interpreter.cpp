#include "collector/sampler/interpreter.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <unordered_set>
#include <utility>

namespace stepscope::sampler {
namespace {

constexpr int most_tries = 4;
constexpr std::size_t most_threads = 4096;
constexpr std::size_t most_frames = 2048;
constexpr std::size_t largest_window = 16 << 10;
constexpr std::int64_t longest_bytecode = 1 << 26;

// Where the C library keeps a thread's id in the record that a pthread_t points to.
std::size_t place_of_tid() {
  static const std::size_t place = [] {
    const auto record = static_cast<Address>(pthread_self());
    const auto tid = static_cast<pid_t>(syscall(SYS_gettid));
    ProcessMemory own{getpid()};
    std::size_t at = 0;
    while (at < 2048 && own.value_at<pid_t>(record + at) != tid) at += sizeof(pid_t);
    return at;
  }();
  return place;
}

}  // namespace

std::unique_ptr<Interpreter> Interpreter::open(Memory& memory, const PythonAddresses& python) {
  const auto layout =
      find_layout(python.version,
                  memory.value_at<PublishedOffsets>(python.runtime).value_or(PublishedOffsets{}));
  if (!layout) return nullptr;
  const Address main =
      memory.value_at<Address>(python.runtime + layout->main_interpreter).value_or(0);
  if (main == 0) return nullptr;
  return std::unique_ptr<Interpreter>{new Interpreter{memory, *layout, python, main}};
}

Interpreter::Interpreter(Memory& memory, const PythonLayout& layout, const PythonAddresses& python,
                         Address interpreter)
    : memory_{&memory},
      layout_{layout},
      interpreter_{interpreter},
      gil_{(layout.minor <= 11 ? python.runtime : interpreter) + layout.gil.start},
      codes_{memory, layout_, python.code_type} {}

std::optional<Interpreter::Status> Interpreter::read_status() {
  Address first_thread = 0;
  std::int32_t is_collecting = 0;
  char gil[72];
  const Piece pieces[] = {
      {interpreter_ + layout_.interpreter.first_thread, sizeof first_thread, &first_thread},
      {interpreter_ + layout_.interpreter.is_collecting, sizeof is_collecting, &is_collecting},
      {gil_, sizeof gil, gil}};
  if (memory_->read(pieces) != std::size(pieces)) return std::nullopt;
  return Status{.first_thread = first_thread,
                .last_holder = field<Address>({gil, sizeof gil}, layout_.gil.holder),
                .is_gil_held = field<std::int32_t>({gil, sizeof gil}, layout_.gil.is_locked) == 1,
                .is_collecting = is_collecting == 1};
}

std::size_t Interpreter::thread_size() const {
  const auto& thread = layout_.thread;
  return std::max({thread.next, thread.interpreter, thread.id, thread.frame,
                   thread.chunk + 2 * sizeof(Address)}) +
         sizeof(Address);
}

// This and the next use the snapshot, after which `state` is no longer valid.
std::int64_t Interpreter::tid_in(std::string_view state, Snapshot& snapshot) const {
  const auto id = field<std::uint64_t>(state, layout_.thread.id);
  if (layout_.minor >= 12) return static_cast<pid_t>(id);
  return field<pid_t>(snapshot.at(id + place_of_tid(), sizeof(pid_t)), 0);
}

Address Interpreter::innermost_frame(std::string_view state, Snapshot& snapshot) const {
  const auto frame = field<Address>(state, layout_.thread.frame);
  if (!layout_.has_frame_record()) return frame;
  return field<Address>(snapshot.at(frame + layout_.thread.in_record, sizeof(Address)), 0);
}

std::vector<Interpreter::Thread> Interpreter::read_threads() {
  std::vector<Thread> threads;
  std::unordered_set<Address> seen;
  Address next =
      memory_->value_at<Address>(interpreter_ + layout_.interpreter.first_thread).value_or(0);
  while (next != 0 && seen.size() < most_threads && seen.insert(next).second) {
    const std::string state = memory_->bytes_at(next, thread_size()).value_or("");
    if (field<Address>(state, layout_.thread.interpreter) != interpreter_) break;
    Snapshot snapshot;
    snapshot.renew(*memory_);
    // Until a thread runs Python code, its state may bear the id of the thread that made it.
    if (innermost_frame(state, snapshot) != 0) {
      if (const std::int64_t tid = tid_in(state, snapshot); tid > 0) threads.push_back({next, tid});
    }
    next = field<Address>(state, layout_.thread.next);
  }
  return threads;
}

Interpreter::Outcome Interpreter::read_stack(const Thread& thread, Trail& trail,
                                             const Occasion& occasion, std::vector<Frame>& frames) {
  Outcome outcome = Outcome::torn;
  for (int tries = 0; tries < most_tries && outcome == Outcome::torn; ++tries)
    outcome = try_stack(thread, trail, occasion, frames);
  return outcome;
}

Interpreter::Outcome Interpreter::try_stack(const Thread& thread, Trail& trail,
                                            const Occasion& occasion, std::vector<Frame>& frames) {
  Snapshot& snapshot = trail.snapshot;
  frames.clear();
  codes_.trim();
  snapshot.renew(*memory_);
  const auto state = [&] { return snapshot.at(thread.state, thread_size()); };
  if (field<Address>(state(), layout_.thread.interpreter) != interpreter_ ||
      tid_in(state(), snapshot) != thread.tid) {
    return Outcome::ended;
  }
  Address next = innermost_frame(state(), snapshot);
  if (!layout_.has_frame_objects()) {
    // All frames but those of generators lie one after another, and are fetched together.
    const auto [chunk, top, limit] = field<std::array<Address, 3>>(state(), layout_.thread.chunk);
    const std::size_t size = std::min(top - chunk, largest_window);
    if (chunk != 0) snapshot.at(top - size, size, std::min<std::size_t>(limit - top, 1024));
  }

  const auto& at = layout_.frame;
  const std::size_t size = std::max({at.caller + 8, at.code + 8, at.instruction + 8, at.owner + 1,
                                     at.copy + sizeof(std::int32_t)});
  Address landmark = 0;  // To meet it again is to go round in a circle.
  for (std::size_t depth = 1; next != 0 && depth <= most_frames; ++depth) {
    const std::string_view frame = snapshot.at(next, size);
    if (frame.empty() || next == landmark) return Outcome::torn;
    if (std::has_single_bit(depth)) landmark = next;
    const auto owner = field<std::int8_t>(frame, at.owner);
    const Address address = std::exchange(next, field<Address>(frame, at.caller));
    // Garbage may look like the end of a stack, so a new end must be seen twice.
    if (next == 0 &&
        (!layout_.may_be_outermost(owner) || std::exchange(trail.outermost, address) != address)) {
      return Outcome::torn;
    }
    if (layout_.is_entry_frame(owner)) {
      snapshot.widen_last();  // It lies on the C stack, with the next few just above it.
    } else if (!add_frame(frame, snapshot, occasion, frames)) {
      return Outcome::torn;
    }
  }
  return Outcome::read;
}

bool Interpreter::add_frame(std::string_view frame, Snapshot& snapshot, const Occasion& occasion,
                            std::vector<Frame>& frames) {
  const Address address = field<Address>(frame, layout_.frame.code) & PythonLayout::pointer_mask;
  const auto instruction = field<std::uint64_t>(frame, layout_.frame.instruction);
  const auto copy =
      layout_.has_bytecode_copies() ? field<std::uint32_t>(frame, layout_.frame.copy) : 0;
  Code* code = codes_.find(address, occasion);
  if (code == nullptr) return false;
  if (code->is_hidden()) return true;
  Address bytecode = address + layout_.code.bytecode;
  if (copy != 0) {
    const auto pointer_at = [&](Address place) {
      return field<Address>(snapshot.at(place, sizeof(Address)), 0);
    };
    bytecode = pointer_at(pointer_at(address + layout_.code.copies) + place_of_copy(copy));
  }
  const std::int64_t offset = layout_.offset_of(instruction, bytecode);
  if (offset < -2 || offset > longest_bytecode) return false;
  frames.push_back({code, code->line_at(offset)});
  return true;
}

}  // namespace stepscope::sampler
