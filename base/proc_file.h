// Reads the small files of /proc and /sys, which have no size and are made anew for each read.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace stepscope::inline base {

// Keeping one open makes a read several times cheaper, and ties it to the process that it was
// opened for, whoever gets that pid later.
class ProcFile {
 public:
  ProcFile() = default;
  explicit ProcFile(const std::string& path) : file_{open(path.c_str(), O_RDONLY | O_CLOEXEC)} {}
  ProcFile(ProcFile&& other) noexcept : file_{std::exchange(other.file_, -1)} {}
  ProcFile& operator=(ProcFile&& other) noexcept {
    std::swap(file_, other.file_);
    return *this;
  }
  ~ProcFile() {
    if (is_open()) close(file_);
  }

  bool is_open() const { return file_ >= 0; }

  // All of its text, which lies in `buffer`. Empty if it is gone or may not be read.
  std::string_view read(std::string& buffer) const {
    constexpr std::size_t page_bytes = 4096;
    for (std::size_t used = 0; is_open();) {
      buffer.resize(std::max(buffer.size(), used + page_bytes));
      const ssize_t count =
          pread(file_, buffer.data() + used, buffer.size() - used, static_cast<off_t>(used));
      if (count < 0) break;
      used += static_cast<std::size_t>(count);
      // The kernel hands out a list of lines a page at a time, and stops short only at its end.
      if (static_cast<std::size_t>(count) < page_bytes / 2) return {buffer.data(), used};
    }
    return {};
  }

 private:
  int file_ = -1;
};

// Removes the first word from `text`, with the spaces before it.
inline std::string_view take_word(std::string_view& text) {
  constexpr std::string_view spaces = " \t\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(spaces)));
  const std::string_view word = text.substr(0, text.find_first_of(spaces));
  text.remove_prefix(word.size());
  return word;
}

// The word at that place, counted from 0, if it is a number and not negative.
inline std::optional<std::int64_t> number_at(std::string_view text, int place = 0) {
  for (; place > 0; --place) take_word(text);
  const std::string_view word = take_word(text);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc{} || end != word.end() || number < 0) return std::nullopt;
  return number;
}

// The rest of the line that begins with `key`, such as "VmRSS:". Empty if there is none.
inline std::string_view proc_field(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    const std::string_view rest = text.substr(at + key.size());
    return rest.substr(0, rest.find('\n'));
  }
  return {};
}

// The fields of a `stat` file from the third on, which is the state. The name may hold anything.
inline std::string_view stat_fields(std::string_view text) {
  return text.substr(text.rfind(')') + 1);
}

}  // namespace stepscope::inline base
