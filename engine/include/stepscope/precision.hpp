// Trading the precision of matmul, convolution and attention for speed and memory.
#pragma once

#include <stepscope/dtype.hpp>

#include <cstdint>

namespace stepscope {

// How products of f32 tensors are computed. TF32 keeps 10 bits of each factor's mantissa.
enum class MatmulPrecision : std::uint8_t { fp32, tf32 };

// For all threads, forward and backward. It permits TF32; a device that has none computes in fp32.
void set_matmul_precision(MatmulPrecision precision);
MatmulPrecision get_matmul_precision();

// While one lives, this thread runs matmul, convolution and attention in `dtype`, and softmax,
// normalisation, losses and reductions in f32. One with f32 turns autocast off.
class Autocast {
 public:
  explicit Autocast(DType dtype);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

 private:
  DType outer_;
};

// That of this thread's innermost Autocast, or f32 if there is none.
DType get_autocast_dtype();
inline bool is_autocast_enabled() { return get_autocast_dtype() != DType::f32; }

}  // namespace stepscope
