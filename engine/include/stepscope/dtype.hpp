#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>

namespace stepscope {

enum class DType : std::uint8_t { f32, bf16, f16, i64, u8, boolean };

constexpr bool is_floating(DType dtype) {
  return dtype == DType::f32 || dtype == DType::bf16 || dtype == DType::f16;
}

// The bytes that one element takes.
constexpr std::int64_t size_of(DType dtype) {
  constexpr std::int64_t sizes[] = {4, 2, 2, 8, 1, 1};
  return sizes[static_cast<int>(dtype)];
}

constexpr std::string_view to_string(DType dtype) {
  constexpr std::string_view names[] = {"f32", "bf16", "f16", "i64", "u8", "bool"};
  return names[static_cast<int>(dtype)];
}

// The dtype in which tensors of these two are combined.
DType promote_types(DType first, DType second);

// The C++ types that are laid out as a dtype is.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, std::int64_t> ||
                  std::same_as<T, std::uint8_t> || std::same_as<T, bool>;

template <Element T>
constexpr DType dtype_of() {
  if (std::same_as<T, float>) return DType::f32;
  if (std::same_as<T, std::int64_t>) return DType::i64;
  return std::same_as<T, bool> ? DType::boolean : DType::u8;
}

}  // namespace stepscope
