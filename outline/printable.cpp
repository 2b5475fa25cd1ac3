#include "outline/printable.h"

#include <fmt/format.h>
#include <simdutf.h>

#include <algorithm>
#include <cstdint>

#include "base/utf8.h"

namespace stepscope::outline {
namespace {

std::u32string code_points(std::string_view text) {
  const std::string valid = to_utf8(text);
  std::u32string codes(valid.size(), 0);
  codes.resize(simdutf::convert_valid_utf8_to_utf32(valid.data(), valid.size(), codes.data()));
  return codes;
}

std::string encoded(std::u32string_view codes) {
  std::string text(simdutf::utf8_length_from_utf32(codes.data(), codes.size()), '\0');
  text.resize(simdutf::convert_valid_utf32_to_utf8(codes.data(), codes.size(), text.data()));
  return text;
}

bool is_control(char32_t code) { return code < 0x20 || (code >= 0x7F && code < 0xA0); }

bool breaks_or_reorders_lines(char32_t code) {
  return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

std::string padding(std::string_view text, std::size_t width) {
  return std::string(width - std::min(width, width_of(text)), ' ');
}

}  // namespace

std::string printable(std::string_view text) {
  std::u32string shown;
  for (const char32_t code : code_points(text)) {
    if (is_control(code) || breaks_or_reorders_lines(code)) {
      const std::string escape = is_control(code) ? fmt::format("\\x{:02x}", std::uint32_t{code})
                                                  : fmt::format("\\u{:04x}", std::uint32_t{code});
      shown.append(escape.begin(), escape.end());
    } else {
      shown += code;
    }
  }
  return encoded(shown);
}

std::size_t width_of(std::string_view text) {
  return simdutf::count_utf8(text.data(), text.size());
}

std::string shortened(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string{text};
  const std::u32string all = code_points(text);
  const std::size_t kept = std::max<std::size_t>(width, 1) - 1;
  // A path ends in what matters: the file and the line.
  const bool is_path = text.substr(0, text.find(' ')).find('/') != std::string_view::npos;
  return is_path ? "…" + encoded(all.substr(all.size() - kept))
                 : encoded(all.substr(0, kept)) + "…";
}

std::string pad_left(std::string_view text, std::size_t width) {
  return padding(text, width).append(text);
}

std::string pad_right(std::string_view text, std::size_t width) {
  return std::string{text} + padding(text, width);
}

}  // namespace stepscope::outline
