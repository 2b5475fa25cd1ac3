#pragma once

#include <charconv>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/output_file.h"

namespace stepscope::exporters {

// Gathers text into large pieces, and compresses them if asked.
class Output {
 public:
  enum class Encoding : std::uint8_t { plain, gzip };

  Output(WritePiece write, Encoding encoding);
  ~Output();

  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  Output& operator<<(std::string_view text) {
    make_room(text.size());
    used_ += text.copy(&buffer_[used_], text.size());
    return *this;
  }
  Output& operator<<(std::int64_t number) {
    constexpr std::size_t most_digits = 20;
    make_room(most_digits);
    char* first = &buffer_[used_];
    used_ += std::to_chars(first, first + most_digits, number).ptr - first;
    return *this;
  }
  Output& operator<<(char) = delete;  // It would be written as a number.

  void finish();

 private:
  class Deflater;

  void make_room(std::size_t size) {
    if (size >= buffer_.size() - used_) pass_on_for(size);
  }
  void pass_on_for(std::size_t size);
  void pass_on(bool is_last);

  WritePiece write_;
  std::unique_ptr<Deflater> deflater_;
  std::vector<char> buffer_;
  std::size_t used_ = 0;
};

}  // namespace stepscope::exporters
