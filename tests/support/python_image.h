// The made-up memory of a Python, for the tests and the fuzzer of the sampler's reader.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "collector/sampler/interpreter.h"
#include "collector/sampler/stack_text.h"

namespace stepscope::sampler {

// Its addresses are positions in `bytes`. The first byte is the minor version.
class PythonImage final : public Memory {
 public:
  static constexpr Address runtime = 8;
  static constexpr Address code_type = 0xC0DE;

  std::size_t read(std::span<const Piece> pieces) override {
    ++reads;
    for (std::size_t done = 0; done < pieces.size(); ++done) {
      const auto [address, size, into] = pieces[done];
      if (address < runtime || address > bytes.size() || size > bytes.size() - address) return done;
      bytes.copy(static_cast<char*>(into), size, address);
    }
    return pieces.size();
  }

  std::uint64_t version() const { return 0x0300'00F0 | field<std::uint8_t>(bytes, 0) << 16; }
  std::unique_ptr<Interpreter> open() {
    return Interpreter::open(*this, {version(), runtime, code_type});
  }

  std::string bytes;
  int reads = 0;
};

// Lays out one thread, whose frames are pushed one by one.
class PythonSketch {
 public:
  static constexpr std::int64_t tid = 77;

  explicit PythonSketch(int minor, const PublishedOffsets& published = {}) {
    image.bytes.assign(1, static_cast<char>(minor));
    allocate(2048);
    put(PythonImage::runtime, published);
    layout = find_layout(image.version(), published).value();
    const Address interpreter =
        allocate(std::max(layout.gil.start, layout.interpreter.is_collecting) + 256);
    put(PythonImage::runtime + layout.main_interpreter, interpreter);
    thread = allocate(320);
    put(interpreter + layout.interpreter.first_thread, thread);
    put(thread + layout.thread.interpreter, interpreter);
    const Address pthread = allocate(2048);
    for (Address at = pthread; at < pthread + 2048; at += sizeof(pid_t)) put(at, pid_t{tid});
    put(thread + layout.thread.id, minor >= 12 ? tid : pthread);
    top_ = thread + layout.thread.frame;
    if (layout.has_frame_record()) {
      const Address record = allocate(16);
      put(std::exchange(top_, record + layout.thread.in_record), record);
    }
    if (minor >= 12) put(push(0) + layout.frame.owner, std::int8_t{3});
  }

  template <class Value>
  void put(Address address, const Value& value) {
    std::memcpy(image.bytes.data() + address, &value, sizeof value);
  }

  Address add_text(std::string_view letters) {
    const Address text = allocate(layout.text.ascii_data);
    constexpr std::uint32_t compact_ascii = 0b11001;
    put(text + layout.text.length, letters.size());
    put(text + layout.text.state, compact_ascii << (layout.has_bytecode_copies() ? 8 : 2));
    image.bytes += letters;
    return text;
  }

  // Its frames are on the line after its first.
  Address add_code(std::string_view file, std::string_view name, std::int32_t first_line) {
    const Address lines = allocate(layout.bytes.data);
    const std::string_view since_3_10 = layout.minor == 10 ? "\2\1" : "\xD8\1\2";
    const std::string_view table = layout.minor == 9 ? std::string_view{"\0\1", 2} : since_3_10;
    put(lines + layout.bytes.size, table.size());
    image.bytes += table;
    const Address code = allocate(256);
    put(code + layout.type_of_object, PythonImage::code_type);
    put(code + layout.code.file, add_text(file));
    put(code + layout.code.name, add_text(name));
    put(code + layout.code.lines, lines);
    put(code + layout.code.first_line, first_line);
    return code;
  }

  Address push(Address code) {
    const Address frame = allocate(128);
    put(frame + layout.frame.caller, field<Address>(image.bytes, top_));
    put(frame + layout.frame.code, code);
    put(frame + layout.frame.instruction,
        layout.has_frame_objects() ? 0 : code + layout.code.bytecode);
    put(frame + layout.frame.owner, static_cast<std::int8_t>(layout.minor == 9));
    put(top_, frame);
    return frame;
  }

  PythonImage image;
  PythonLayout layout;
  Address thread = 0;

 private:
  Address allocate(std::size_t size) {
    const Address address = (image.bytes.size() + 7) / 8 * 8;
    image.bytes.resize(address + size);
    return address;
  }

  Address top_ = 0;  // Where the address of the innermost frame lies.
};

// Does all that the sampler does with a Python's memory, and returns the stacks that it found.
inline std::vector<std::string> read_all_stacks(PythonImage& image) {
  const auto interpreter = image.open();
  if (interpreter == nullptr) return {};
  interpreter->read_status();
  std::vector<std::string> stacks;
  std::vector<Frame> frames;
  for (const Interpreter::Thread& thread : interpreter->read_threads()) {
    Interpreter::Trail trail;
    for (const std::int64_t now_ns : {1, 2}) {
      if (interpreter->read_stack(thread, trail, {now_ns}, frames) != Interpreter::Outcome::read)
        continue;
      write_stack(frames, "/own/", stacks.emplace_back());
      name_of_thread(frames);
    }
  }
  return stacks;
}

}  // namespace stepscope::sampler
