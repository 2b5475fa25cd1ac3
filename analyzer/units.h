// Figures for people, with about three digits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stepscope::analyzer {

std::string format_duration(std::int64_t ns);                         // "84.1 ms"
std::string format_bytes(std::int64_t bytes);                         // "11.2 GiB"
std::string format_share(double fraction);                            // "24%", "2.5%"
std::string format_count(std::int64_t count);                         // "12,345"
std::string format_count(std::int64_t count, std::string_view noun);  // "1 step", "2 steps"
std::string format_rate(double per_s, std::string_view unit);         // "312 TFLOP/s"

// 0 if the whole is 0.
double share_of(std::int64_t part, std::int64_t whole);

}  // namespace stepscope::analyzer
