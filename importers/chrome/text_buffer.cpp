#include "importers/chrome/text_buffer.h"

#include <algorithm>
#include <cstring>

#include "importers/json/scan.h"
#include "importers/limits.h"

namespace stepscope::importers::chrome {
namespace {

std::string in_mebibytes(std::size_t bytes) { return std::to_string(bytes >> 20) + " MiB"; }

void check_size(std::size_t bytes) {
  if (bytes <= max_event_bytes) return;
  throw TextBuffer::PastLimit{"one value is larger than the limit of " +
                              in_mebibytes(max_event_bytes)};
}

}  // namespace

std::optional<char> TextBuffer::peek() {
  while ((unread_ = json::without_leading_space(unread_)).empty()) {
    if (!read_more()) return std::nullopt;
  }
  return unread_.front();
}

bool TextBuffer::starts_with(std::string_view text) {
  while (unread_.size() < text.size()) {
    if (!read_more()) return false;
  }
  return unread_.starts_with(text);
}

std::optional<char> TextBuffer::peek_ahead(std::size_t& offset) {
  for (;; ++offset) {
    check_size(offset);
    if (offset == unread_.size() && !read_more()) return std::nullopt;
    if (!json::is_space(unread_[offset])) return unread_[offset];
  }
}

json::Mended TextBuffer::read_enough(std::size_t offset, auto mend) {
  for (;; read_more()) {
    const json::Mended mended = mend(json::Window{unread_.substr(offset), has_all_});
    if (mended.outcome == json::Outcome::too_deep)
      throw PastLimit{"the JSON nests deeper than the limit of " + std::to_string(max_json_depth)};
    const bool is_cut_off = mended.outcome == json::Outcome::cut_off;
    check_size(is_cut_off ? unread_.size() : mended.size);
    if (!is_cut_off || has_all_) return mended;
  }
}

json::Mended TextBuffer::mend_value(std::string& out, std::size_t offset) {
  return read_enough(offset, [&](json::Window window) { return json::mend_value(window, out); });
}

json::Mended TextBuffer::mend_key(std::string& out, std::size_t offset) {
  return read_enough(offset, [&](json::Window window) {
    out.clear();
    return json::mend_string(window, json::Place::key, out);
  });
}

bool TextBuffer::read_more() {
  if (has_all_) return false;
  if (position() - last_event_position_ > max_bytes_without_event)
    throw PastLimit{"no event within the limit of " + in_mebibytes(max_bytes_without_event)};
  const std::size_t kept = unread_.size();
  if (kept > 0) std::memmove(buffer_.data(), &unread_.front(), kept);
  // Doubling keeps the rescanning of a long value linear.
  const std::size_t wanted = std::max(block_size_, kept);
  buffer_.resize(std::max(buffer_.size(), kept + wanted));
  const std::size_t size = input_.read(std::span{buffer_}.subspan(kept, wanted));
  unread_ = std::string_view{buffer_}.substr(0, kept + size);
  bytes_read_ += size;
  has_all_ = size == 0;
  return size > 0;
}

}  // namespace stepscope::importers::chrome
