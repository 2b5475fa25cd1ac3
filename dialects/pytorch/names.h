// PyTorch's names for things, in our vocabulary.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace stepscope::inline dialects::pytorch {

// Of an operator or a range.
trace::Role role_of(std::string_view name);
bool is_backward(std::string_view name);

// The range in which a loader starts its workers. The engine gives it the same name.
bool is_loader_start(std::string_view name);

// Where no other operator calls it, it is the trace of `numpy()` or `tolist()`.
bool may_export_values(std::string_view name);

// N, for "ProfilerStep#N".
std::optional<std::int64_t> step_number(std::string_view name);

// "f32" for "float". What is not a tensor's type, such as "Scalar", stays as it is.
std::string dtype_name(std::string_view type);

// "cuda" for 1. Empty if the number is unknown.
std::string_view device_type_name(std::int64_t number);

}  // namespace stepscope::inline dialects::pytorch
