// Decodes the names and the line table of a code object, whatever their bytes hold. The PyTorch
// bridge is built with a copy of this header, which therefore needs only C++17.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace stepscope::sampler {

// Python keeps a string as letters of 1, 2 or 4 bytes each.
inline std::string letters_as_utf8(std::string_view letters, std::size_t width) {
  std::string text;
  for (std::size_t at = 0; at + width <= letters.size(); at += width) {
    std::uint32_t letter = 0;
    std::memcpy(&letter, letters.data() + at, width);
    if ((letter >= 0xD800 && letter < 0xE000) || letter > 0x10FFFF) letter = 0xFFFD;
    const int more = int{letter >= 0x80} + int{letter >= 0x800} + int{letter >= 0x10000};
    constexpr std::uint8_t first_bytes[] = {0x00, 0xC0, 0xE0, 0xF0};
    text += static_cast<char>(first_bytes[more] | letter >> 6 * more);
    for (int left = more - 1; left >= 0; --left)
      text += static_cast<char>(0x80 | (letter >> 6 * left & 0x3F));
  }
  return text;
}

namespace line_tables {

// Up to 3.10 a table is pairs of a number of bytes and a change of line. In 3.9 the change comes
// after those bytes. In 3.10 it comes before them, and -128 says that they have no line.
inline std::int64_t change_in_pairs(int minor, std::string_view table, std::int64_t offset) {
  std::int64_t change = 0;
  for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
    offset -= static_cast<std::uint8_t>(table[at]);
    if (offset < 0 && minor == 9) break;
    const auto step = static_cast<std::int8_t>(table[at + 1]);
    if (step != -128 || minor == 9) change += step;
    if (offset < 0) break;
  }
  return change;
}

// Six bits a byte, lowest first, with the sign in the lowest bit of all.
inline std::int64_t signed_number(std::string_view bytes) {
  std::int64_t number = 0;
  for (std::size_t at = 0; at < bytes.size() && at < 6; ++at) {
    number |= std::int64_t{bytes[at] & 63} << 6 * at;
    if ((bytes[at] & 64) == 0) break;
  }
  return (number & 1) != 0 ? -(number >> 1) : number >> 1;
}

// From 3.11 only the first byte of an entry has its top bit set. It gives the entry's form, and how
// many instructions of two bytes it covers.
inline std::int64_t change_in_entries(std::string_view table, std::int64_t offset) {
  std::int64_t change = 0;
  for (std::size_t at = 0; at < table.size() && offset >= 0; ++at) {
    const auto first = static_cast<std::uint8_t>(table[at]);
    if (first < 0x80) continue;
    const int form = first >> 3 & 15;
    if (form == 11 || form == 12) change += form - 10;
    if (form == 13 || form == 14) change += signed_number(table.substr(at + 1));
    offset -= std::int64_t{2} * ((first & 7) + 1);
  }
  return change;
}

}  // namespace line_tables

// The line of the instruction at `offset` bytes. One that has no line, such as the jump that ends a
// loop's body, gets that of the instruction before it.
inline std::uint32_t line_at(int minor, std::string_view table, std::int32_t first_line,
                             std::int64_t offset) {
  std::int64_t line = first_line;
  if (offset >= 0) {
    line += minor <= 10 ? line_tables::change_in_pairs(minor, table, offset)
                        : line_tables::change_in_entries(table, offset);
  }
  // A module's first instruction is on line 0.
  return line > 0 && line <= INT32_MAX ? static_cast<std::uint32_t>(line) : 1;
}

}  // namespace stepscope::sampler
