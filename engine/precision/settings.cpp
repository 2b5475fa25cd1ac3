#include <stepscope/precision.hpp>

#include <atomic>

#include "engine/core/errors.h"
#include "engine/core/tracer.h"

namespace stepscope {
namespace {

std::atomic<MatmulPrecision> matmul_precision = MatmulPrecision::fp32;
thread_local DType autocast_dtype = DType::f32;

}  // namespace

void set_matmul_precision(MatmulPrecision precision) {
  engine::graph_break("set_matmul_precision");
  matmul_precision = precision;
}

MatmulPrecision get_matmul_precision() { return matmul_precision.load(std::memory_order_relaxed); }

Autocast::Autocast(DType dtype) : outer_{autocast_dtype} {
  if (!is_floating(dtype)) {
    engine::fail("Autocast", "the dtype must be bf16, f16 or f32, but is {}", dtype);
  }
  autocast_dtype = dtype;
}

Autocast::~Autocast() { autocast_dtype = outer_; }

DType get_autocast_dtype() { return autocast_dtype; }

}  // namespace stepscope
