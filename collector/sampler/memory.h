// The memory of a process that runs on while it is read.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::sampler {

using Address = std::uint64_t;

struct Piece {
  Address address = 0;
  std::size_t size = 0;
  void* into = nullptr;
};

class Memory {
 public:
  virtual ~Memory() = default;

  // Returns how many of the pieces, from the first, were read whole.
  virtual std::size_t read(std::span<const Piece> pieces) = 0;

  template <class Value>
  std::optional<Value> value_at(Address address) {
    Value value{};
    const Piece piece{address, sizeof value, &value};
    return read({&piece, 1}) == 1 ? std::optional{value} : std::nullopt;
  }
  std::optional<std::string> bytes_at(Address address, std::size_t size);
};

// Of any process that the system lets us read, this one included.
class ProcessMemory final : public Memory {
 public:
  explicit ProcessMemory(pid_t pid) : pid_{pid} {}

  std::size_t read(std::span<const Piece> pieces) override;
  // The errno with which the system has refused us, or 0.
  int refusal() const { return refusal_; }

 private:
  pid_t pid_;
  int refusal_ = 0;
};

// 0 if the bytes end before it.
template <class Value>
Value field(std::string_view bytes, std::size_t offset) {
  Value value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// Reads a chain of records, time after time, in about one system call each time.
//
// Most of a stack lies where it lay at the last reading. So `renew` fetches all the ranges that
// were used then, in one call, and only a record outside them costs a call of its own. That also
// brings the reads close together in time, so fewer stacks are torn.
class Snapshot {
 public:
  void renew(Memory& memory);
  // Empty if it cannot be read, and valid until the next call. If it has to be fetched, `spare`
  // more bytes are.
  std::string_view at(Address address, std::size_t size, std::size_t spare = 0);
  // From the next renewal on, the record that was asked for last comes with the rest of its page.
  void widen_last() { ranges_[last_found_].is_wide = true; }

 private:
  struct Range {
    Address address;
    std::size_t size;
    std::size_t place;  // In bytes_.
    bool is_used;
    bool is_wide = false;
  };

  Memory* memory_ = nullptr;
  std::vector<Range> ranges_;
  std::vector<Piece> pieces_;
  std::string bytes_;
  std::size_t last_found_ = 0;
};

}  // namespace stepscope::sampler
