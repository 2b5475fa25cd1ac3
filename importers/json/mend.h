// Rewrites damaged JSON as what its writer meant. Valid JSON comes out with the same meaning.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stepscope::importers::json {

// Text that may be only the beginning of what there is.
struct Window {
  std::string_view text;
  bool is_all = false;
};

enum class Outcome : std::uint8_t { whole, cut_off, broken, too_deep };

struct Mended {
  Outcome outcome = Outcome::cut_off;
  std::size_t size = 0;  // How much of the text the value takes, or how much was looked at.
  std::int64_t repairs = 0;
};

// Mends the value that starts the window, as a member of an object, and puts it in `out`.
// Any outcome but `cut_off` is the same however much more the window holds.
Mended mend_value(Window window, std::string& out);

// The same for one string, which is appended.
enum class Place : std::uint8_t { key, member, element };
Mended mend_string(Window window, Place place, std::string& out);

}  // namespace stepscope::importers::json
