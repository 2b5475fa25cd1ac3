// How the engine reports misuse: "operation: what is wrong, with the values".
#pragma once

#include <fmt/base.h>
#include <stepscope/device.hpp>
#include <stepscope/dtype.hpp>
#include <stepscope/shape.hpp>

#include <stdexcept>
#include <string>
#include <string_view>

namespace stepscope::engine {

// Starts with the outermost running operator, then `operation` if that is another one.
std::string error_message(std::string_view operation, fmt::string_view format,
                          fmt::format_args values);

template <class T>
auto printable(const T& value) {
  if constexpr (requires { to_string(value); }) {
    return std::string{to_string(value)};
  } else {
    return value;
  }
}

template <class Error = std::invalid_argument, class... Values>
[[noreturn]] void fail(std::string_view operation, fmt::string_view format,
                       const Values&... values) {
  throw Error{[&](const auto&... printed) {
    return error_message(operation, format, fmt::make_format_args(printed...));
  }(printable(values)...)};
}

// For shape rules and kernels, which run inside an operator and need not know its name.
template <class Error = std::invalid_argument, class... Values>
[[noreturn]] void reject(fmt::string_view format, const Values&... values) {
  fail<Error>({}, format, values...);
}

// Turns a dim that may count from the end into one that counts from the start. `extra` is 1 where
// the dim names a place for a new dimension. A 0-d shape accepts 0 and -1.
int wrap_dim(std::string_view operation, std::int64_t dim, const Shape& shape, int extra = 0);

}  // namespace stepscope::engine
