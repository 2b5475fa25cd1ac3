#include "engine/core/errors.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/core/operator_scope.h"

namespace stepscope::engine {

std::string error_message(std::string_view operation, fmt::string_view format,
                          fmt::format_args values) {
  const std::string_view outermost = OperatorScope::outermost();
  if (operation.empty()) operation = OperatorScope::innermost();
  std::string message;
  if (!outermost.empty() && outermost != operation) message.append(outermost).append(": ");
  if (!operation.empty()) message.append(operation).append(": ");
  return message + fmt::vformat(format, values);
}

int wrap_dim(std::string_view operation, std::int64_t dim, const Shape& shape, int extra) {
  const int rank = std::max(shape.rank() + extra, 1);
  if (dim < -rank || dim >= rank) {
    fail<std::out_of_range>(operation, "dim {} is out of range for shape {}", dim, shape);
  }
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

}  // namespace stepscope::engine
