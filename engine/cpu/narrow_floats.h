// Converts dense runs between f32 and the 16-bit floats, which scalar code does in software.
#pragma once

#include <hwy/base.h>

#include <cstdint>

namespace stepscope::engine::cpu {

void convert_dense(const hwy::bfloat16_t* from, float* to, std::int64_t length);
void convert_dense(const hwy::float16_t* from, float* to, std::int64_t length);
void convert_dense(const float* from, hwy::bfloat16_t* to, std::int64_t length);
void convert_dense(const float* from, hwy::float16_t* to, std::int64_t length);

}  // namespace stepscope::engine::cpu
