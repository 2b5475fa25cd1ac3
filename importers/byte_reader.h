#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "importers/input_stream.h"

namespace stepscope::importers {

// An input stream, a byte at a time.
class ByteReader {
 public:
  static constexpr int end = -1;

  explicit ByteReader(InputStream& input) : input_{input}, buffer_(std::size_t{64} << 10) {}

  int peek() { return at_ < size_ || refill() ? static_cast<unsigned char>(buffer_[at_]) : end; }

  int next() {
    const int byte = peek();
    at_ += byte != end;
    return byte;
  }

  // False if there are fewer. `text` grows only as bytes arrive.
  bool read(std::size_t count, std::string& text) {
    text.clear();
    while (text.size() < count && peek() != end) {
      const std::size_t part = std::min(count - text.size(), size_ - at_);
      text.append(&buffer_[at_], part);
      at_ += part;
    }
    return text.size() == count;
  }

  std::uint64_t position() const { return before_ + at_; }

 private:
  bool refill() {
    before_ += size_;
    at_ = 0;
    size_ = input_.read(buffer_);
    return size_ > 0;
  }

  InputStream& input_;
  std::vector<char> buffer_;
  std::uint64_t before_ = 0;
  std::size_t at_ = 0;
  std::size_t size_ = 0;
};

}  // namespace stepscope::importers
