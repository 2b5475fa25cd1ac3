#include "engine/cpu/tiles.h"

#include <hwy/base.h>

#include "engine/cpu/narrow_floats.h"

namespace stepscope::engine::cpu {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, hwy::bfloat16_t>) {
    return convert<To>(hwy::F32FromBF16(value));
  } else if constexpr (std::is_same_v<From, hwy::float16_t>) {
    return convert<To>(hwy::F32FromF16(value));
  } else if constexpr (std::is_same_v<To, hwy::bfloat16_t>) {
    return hwy::BF16FromF32(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, hwy::float16_t>) {
    return hwy::F16FromF32(static_cast<float>(value));
  } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    return static_cast<To>(to_integer(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class Visit>
void with_elements(DType dtype, std::byte* data, Visit visit) {
  switch (dtype) {
    case DType::f32: return visit(reinterpret_cast<float*>(data));
    case DType::bf16: return visit(reinterpret_cast<hwy::bfloat16_t*>(data));
    case DType::f16: return visit(reinterpret_cast<hwy::float16_t*>(data));
    case DType::i64: return visit(reinterpret_cast<std::int64_t*>(data));
    case DType::u8: return visit(reinterpret_cast<std::uint8_t*>(data));
    case DType::boolean: return visit(reinterpret_cast<bool*>(data));
  }
}

// The compiler makes a vectorised version for strides of 1.
template <class To, class From>
void convert_run(const From* from, std::int64_t from_stride, To* to, std::int64_t to_stride,
                 std::int64_t length) {
  if constexpr (requires { convert_dense(from, to, length); }) {
    if (from_stride == 1 && to_stride == 1) {
      convert_dense(from, to, length);
      return;
    }
  }
  if (from_stride == 0) {
    const To value = convert<To>(*from);
    for (std::int64_t index = 0; index < length; ++index) to[index * to_stride] = value;
    return;
  }
  for (std::int64_t index = 0; index < length; ++index) {
    to[index * to_stride] = convert<To>(from[index * from_stride]);
  }
}

}  // namespace

template <class T>
void Tiles<T>::gather(std::int64_t first, std::int64_t count, T* values) const {
  with_elements(dtype_, data_, [&](const auto* elements) {
    traversal_.for_each_run(first, count, [&](auto offset, auto done, auto length) {
      convert_run(elements + offset, traversal_.stride(), values + done, 1, length);
    });
  });
}

template <class T>
void Tiles<T>::scatter(std::int64_t first, std::int64_t count, const T* values) const {
  with_elements(dtype_, data_, [&](auto* elements) {
    traversal_.for_each_run(first, count, [&](auto offset, auto done, auto length) {
      convert_run(values + done, 1, elements + offset, traversal_.stride(), length);
    });
  });
}

template class Tiles<float>;
template class Tiles<std::int64_t>;

}  // namespace stepscope::engine::cpu
