#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <unordered_map>

#include "collector/sampler/memory.h"
#include "collector/sampler/python_layout.h"

namespace stepscope::sampler {

struct Occasion {
  std::int64_t now_ns = 0;
  // The thread is blocked, so this one reading may stand for a long time.
  bool is_lasting = false;
};

// What a code object says of the frames that run it.
class Code {
 public:
  const std::string& file() const { return file_; }
  const std::string& name() const { return name_; }
  // The interpreter has code of its own, which no traceback shows.
  bool is_hidden() const { return head_.first_line <= 0; }
  std::uint32_t line_at(std::int64_t offset);

 private:
  friend class CodeCache;

  struct Head {
    Address file = 0;
    Address name = 0;
    Address lines = 0;
    std::int32_t first_line = 0;

    bool operator==(const Head&) const = default;
  };
  struct Content {
    Address address = 0;
    std::string bytes;
  };

  std::int64_t trust_ns(const Occasion& occasion) const;

  bool is_passing_ = false;
  int minor_ = 0;
  Head head_;
  std::array<Content, 3> contents_;  // The file, the name and the line table, as Python has them.
  std::string file_;
  std::string name_;
  std::array<std::pair<std::int64_t, std::uint32_t>, 8> recent_lines_{};
  std::int64_t first_read_ns_ = 0;
  std::int64_t checked_ns_ = 0;
};

// The code objects of one process, by address.
//
// Python may free a code object and put another at its address, even with its names at their old
// addresses. Code that has lived long is likely to live on. So an entry is trusted for a time that
// grows with its age, and is then compared with the process's memory again. That time is short for
// code that is run once or made at run time, and neither that nor young code is trusted for a
// reading that lasts.
class CodeCache {
 public:
  CodeCache(Memory& memory, const PythonLayout& layout, Address code_type)
      : memory_{&memory}, layout_{&layout}, code_type_{code_type} {}

  // Null unless a code object lies there. It is valid until `trim`, or a call with a later time.
  Code* find(Address address, const Occasion& occasion);
  // Forgets everything if it has grown large.
  void trim();

 private:
  std::size_t head_size() const;
  std::optional<Code::Head> head_in(std::string_view bytes) const;
  std::optional<Code> read(Address address);
  bool read_text(Address address, Code::Content& content, std::string& text);
  bool read_bytes(Address address, Code::Content& content);
  bool is_unchanged(Address address, const Code& code);

  Memory* memory_;
  const PythonLayout* layout_;
  Address code_type_;
  std::unordered_map<Address, Code> known_;
  std::size_t bytes_ = 0;
  std::string scratch_;
};

}  // namespace stepscope::sampler
