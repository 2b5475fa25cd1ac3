// Runs oneDNN primitives on arrays.
#pragma once

#include <stepscope/precision.hpp>

#include <functional>
#include <initializer_list>
#include <oneapi/dnnl/dnnl.hpp>
#include <span>
#include <vector>

#include "engine/backend/arguments.h"

namespace stepscope::engine::cpu {

// An array as one of a primitive's arguments, such as DNNL_ARG_SRC. A null array is left out.
struct Argument {
  int id;
  const Array* array;
};

struct PrimitiveCall {
  MatmulPrecision precision;
  // With the layouts of the arguments, these must determine the primitive.
  std::span<const std::int64_t> settings;
  // The last is the output. All are of one dtype, which product_dtype gives.
  std::initializer_list<Argument> arguments;
  std::function<dnnl::primitive_desc_base(const dnnl::engine&, const dnnl::primitive_attr&)>
      describe;
};

// Makes the primitive or finds it in this thread's cache, and runs it. An argument is reordered
// if the primitive wants another layout. Errors become std::runtime_error.
void run_primitive(const PrimitiveCall& call);

// What products of this dtype are computed from: bf16 where the processor multiplies it, else f32.
DType product_dtype(DType dtype);

dnnl::memory::data_type data_type_of(DType dtype);
dnnl::memory::desc strided_descriptor(const Layout& layout);

}  // namespace stepscope::engine::cpu
