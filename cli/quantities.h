// Amounts as people type them. Each function throws std::invalid_argument, which names `what`.
#pragma once

#include <cstdint>
#include <string_view>

namespace stepscope::cli {

// "2%" or "2 %", as 0.02.
double parse_share(std::string_view text, std::string_view what);

// "80ms", "1.5 s"
std::int64_t parse_duration_ns(std::string_view text, std::string_view what);

// "500MB", "1.5 GiB"
std::int64_t parse_bytes(std::string_view text, std::string_view what);

}  // namespace stepscope::cli
