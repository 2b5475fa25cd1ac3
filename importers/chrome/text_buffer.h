#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "importers/input_stream.h"
#include "importers/json/mend.h"

namespace stepscope::importers::chrome {

// The part of a trace's text that is being read. It moves on a block at a time, and grows only for
// a value that is longer than a block.
class TextBuffer {
 public:
  struct PastLimit : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  TextBuffer(InputStream& input, std::size_t block_size) : input_{input}, block_size_{block_size} {}

  const InputStream& input() const { return input_; }
  std::string_view unread() const { return unread_; }
  void skip(std::size_t size) { unread_.remove_prefix(size); }
  std::size_t position() const { return bytes_read_ - unread_.size(); }
  std::size_t bytes_read() const { return bytes_read_; }
  void note_event() { last_event_position_ = position(); }

  // These may read more, and throw PastLimit.

  // Passes over spaces, and tells the character after them.
  std::optional<char> peek();
  bool starts_with(std::string_view text);
  // The first character that is not a space, from so far into what is unread.
  std::optional<char> peek_ahead(std::size_t& offset);
  // Mend what comes next, so far into what is unread, and leave it unread.
  json::Mended mend_value(std::string& out, std::size_t offset = 0);
  json::Mended mend_key(std::string& out, std::size_t offset = 0);

 private:
  json::Mended read_enough(std::size_t offset, auto mend);
  bool read_more();

  InputStream& input_;
  std::size_t block_size_;
  std::string buffer_;
  std::string_view unread_;
  std::size_t bytes_read_ = 0;
  std::size_t last_event_position_ = 0;
  bool has_all_ = false;
};

}  // namespace stepscope::importers::chrome
