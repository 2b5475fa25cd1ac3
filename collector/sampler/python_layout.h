// Where each version of CPython keeps its threads, frames and code objects, on 64-bit Linux.
//
// The sampler reads them in another process, and the PyTorch bridge in its own. The bridge is built
// on the user's machine with a copy of this header, which therefore needs only C++17. Up to 3.12
// the offsets are fixed. From 3.13 Python publishes them at the start of _PyRuntime, in a list
// whose own order holds within one minor version.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace stepscope::sampler {

struct PythonLayout {
  static constexpr int oldest_minor = 9;
  static constexpr int newest_minor = 15;
  // The low bits of a reference in a frame are tags, from 3.14.
  static constexpr std::uint64_t pointer_mask = ~std::uint64_t{3};

  int minor = 0;
  bool is_free_threaded = false;

  std::size_t main_interpreter = 0;  // In _PyRuntime.
  struct {
    std::size_t first_thread, is_collecting;
  } interpreter{};
  // It starts in _PyRuntime up to 3.11, and later in the interpreter.
  struct {
    std::size_t start, holder, is_locked, size;
  } gil{};
  struct {
    std::size_t next, interpreter;
    std::size_t id;  // The system's from 3.12. Before that, a pthread_t.
    std::size_t
        frame;  // In 3.11 and 3.12 it leads to a record, which has the frame at `in_record`.
    std::size_t in_record;
    std::size_t chunk;  // Of the stack of frames, from 3.11. Its top and its limit follow.
  } thread{};
  struct {
    std::size_t caller, code;
    std::size_t instruction;  // An index up to 3.10, and later a pointer.
    std::size_t owner;        // Up to 3.10, whether it is executing.
    std::size_t locals;
    std::size_t copy;  // Which copy of the bytecode it runs, where threads have their own.
  } frame{};
  struct {
    std::size_t file, name, lines, first_line, argument_count, bytecode, copies;
  } code{};
  std::size_t type_of_object = 8;
  struct {
    std::size_t size, data;
  } bytes{16, 32};
  struct {
    std::size_t length, state, ascii_data, other_data;
  } text{16, 32, 48, 72};

  bool has_frame_objects() const { return minor <= 10; }
  bool has_frame_record() const { return minor == 11 || minor == 12; }
  bool has_bytecode_copies() const { return is_free_threaded && minor >= 14; }

  // A frame that only marks where C code has called Python.
  bool is_entry_frame(std::int8_t owner) const { return minor >= 12 && owner >= 3; }
  // A frame that has ended or yielded has no caller either.
  bool may_be_outermost(std::int8_t owner) const {
    if (minor >= 12) return is_entry_frame(owner);
    return minor == 9 ? owner != 0 : owner == 0;
  }

  // The offset in bytes of a frame's instruction. Negative before its first.
  std::int64_t offset_of(std::uint64_t instruction, std::uint64_t bytecode) const {
    if (!has_frame_objects()) return static_cast<std::int64_t>(instruction - bytecode);
    return std::int64_t{static_cast<std::int32_t>(instruction)} * (minor == 9 ? 1 : 2);
  }

  struct Letters {
    std::size_t data;
    std::size_t width;
  };
  // Nothing unless the letters follow the string's head, as they do in all but subclasses of str.
  std::optional<Letters> letters_of(std::uint32_t state) const {
    state >>= has_bytecode_copies() ? 8 : 2;
    const std::size_t width = state & 7;
    if ((state & 8) == 0 || (width != 1 && width != 2 && width != 4)) return std::nullopt;
    return Letters{(state & 16) != 0 ? text.ascii_data : text.other_data, width};
  }
};

// Where a code object's list of copies has the address of one. The list begins with its length.
constexpr std::size_t place_of_copy(std::uint32_t copy) { return 8 * (std::size_t{copy} + 1); }

// The first words of _PyRuntime.
using PublishedOffsets = std::array<std::uint64_t, 112>;

namespace layouts {

inline PythonLayout fixed(int minor) {
  PythonLayout layout;
  layout.minor = minor;
  layout.main_interpreter = minor <= 10 ? 40 : 48;
  if (minor <= 10) {
    layout.interpreter = {8, 816};
    layout.gil = {352, 8, 16, 208};
    layout.thread = {8, 16, 176, 24, 0, 0};
    layout.frame = {24, 32, 96, 108, 352, 0};
    if (minor == 9) layout.frame = {24, 32, 104, 116, 360, 0};
    layout.code = {104, 112, 120, 40, 16, 0, 0};
  } else if (minor == 11) {
    layout.interpreter = {16, 848};
    layout.gil = {360, 8, 16, 208};
    layout.thread = {8, 16, 152, 56, 8, 296};
    layout.frame = {48, 32, 56, 69, 72, 0};
    layout.code = {112, 128, 136, 72, 56, 184, 0};
  } else {
    layout.interpreter = {72, 312};
    layout.gil = {1040, 8, 16, 208};
    layout.thread = {8, 16, 144, 56, 0, 232};
    layout.frame = {8, 0, 56, 70, 72, 0};
    layout.code = {112, 128, 136, 68, 52, 192, 0};
    layout.text = {16, 32, 40, 56};
  }
  return layout;
}

inline std::optional<PythonLayout> published(int minor, const PublishedOffsets& words) {
  if (std::memcmp(words.data(), "xdebugpy", 8) != 0 || words[1] >> 16 != 0x300U + minor)
    return std::nullopt;
  bool is_sane = true;
  // A field's place in the list, in 3.13, 3.14 and 3.15.
  const auto at = [&](std::array<std::size_t, 3> places, std::size_t most = 1024) {
    is_sane &= words[places[minor - 13]] <= most;
    return std::size_t{words[places[minor - 13]]};
  };
  constexpr std::size_t large = 1 << 20;
  PythonLayout layout;
  layout.minor = minor;
  layout.is_free_threaded = words[2] != 0;
  layout.main_interpreter = at({5, 5, 5}, large) + 8;
  layout.interpreter = {at({9, 9, 9}, large), at({10, 11, 11}, large) + at({72, 82, 95})};
  const std::size_t gil = at({15, 16, 16}, large);
  const std::size_t is_locked = at({17, 18, 18}, large) - gil;
  layout.gil = {gil, at({18, 19, 19}, large) - gil, is_locked, is_locked + 192};
  layout.thread = {at({21, 24, 24}), at({22, 25, 25}), at({25, 28, 31}), at({23, 26, 26}), 0,
                   at({26, 29, 32})};
  layout.frame = {at({29, 32, 40}), at({30, 33, 41}), at({31, 34, 42}),
                  at({33, 36, 44}), at({32, 35, 43}), 0};
  layout.code = {at({35, 40, 48}),
                 at({37, 42, 50}),
                 at({38, 43, 51}),
                 at({39, 44, 52}),
                 at({40, 45, 53}),
                 at({43, 48, 56}),
                 0};
  if (layout.has_bytecode_copies()) {
    layout.frame.copy = at({0, 38, 46});
    layout.code.copies = at({0, 49, 57});
  }
  layout.type_of_object = at({45, 51, 59});
  layout.bytes = {at({65, 75, 87}), at({66, 76, 88})};
  const std::size_t ascii_data = at({70, 80, 92});
  layout.text = {at({69, 79, 91}), at({68, 78, 90}), ascii_data, ascii_data + 16};
  if (!is_sane || layout.gil.holder > 64 || is_locked > 64) return std::nullopt;
  return layout;
}

}  // namespace layouts

// `version` is as sys.hexversion. Nothing for a Python that is not known.
inline std::optional<PythonLayout> find_layout(std::uint64_t version,
                                               const PublishedOffsets& start_of_runtime) {
  const auto minor = static_cast<int>(version >> 16 & 0xFF);
  if (version >> 24 != 3 || minor < PythonLayout::oldest_minor ||
      minor > PythonLayout::newest_minor) {
    return std::nullopt;
  }
  if (minor <= 12) return layouts::fixed(minor);
  // The list is settled only by the first release candidate.
  constexpr std::uint64_t candidate = 0xC0;
  return (version & 0xF0) >= candidate ? layouts::published(minor, start_of_runtime) : std::nullopt;
}

}  // namespace stepscope::sampler
