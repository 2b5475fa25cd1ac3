set(cpu_sources
  cpu/convolution.cpp cpu/fused.cpp cpu/generate.cpp cpu/indexing.cpp cpu/integer_kernels.cpp
  cpu/layer_norm.cpp cpu/map.cpp cpu/matmul.cpp cpu/memory.cpp cpu/narrow_floats.cpp
  cpu/parallel.cpp cpu/pooling.cpp cpu/primitive.cpp cpu/real_kernels.cpp cpu/reduce.cpp
  cpu/rotate.cpp cpu/softmax.cpp cpu/staging.cpp cpu/tiles.cpp cpu/update.cpp)

stepscope_library(engine
  SOURCES
    autograd/backward.cpp autograd/custom_function.cpp autograd/grad_mode.cpp autograd/history.cpp
    autograd/backward_hooks.cpp autograd/leaf.cpp autograd/node.cpp
    backend/registry.cpp
    core/device.cpp core/dispatch.cpp core/dtype.cpp core/errors.cpp core/layout.cpp
    core/operator.cpp core/operator_scope.cpp core/plug_in.cpp core/shape.cpp core/tensor.cpp
    core/tensor_values.cpp
    memory/allocator.cpp memory/pinning.cpp memory/roles.cpp memory/size_class_pool.cpp
    memory/statistics.cpp
    ops/attention.cpp ops/batch_norm.cpp ops/binary.cpp ops/convolution.cpp ops/copy.cpp
    ops/creation.cpp ops/expression.cpp ops/indexing.cpp ops/join.cpp ops/layer_norm.cpp
    ops/loss.cpp ops/map.cpp ops/matmul.cpp ops/pooling.cpp ops/random.cpp ops/reduction.cpp
    ops/rotate.cpp ops/slice.cpp ops/softmax.cpp ops/statistics.cpp ops/transfer.cpp ops/unary.cpp
    ops/update.cpp ops/view.cpp ops/window.cpp
    ${cpu_sources}
  PUBLIC stepscope::probe
  PRIVATE DNNL::dnnl OpenMP::OpenMP_CXX fmt::fmt hwy::hwy)

# Vector code is built for AVX-512, AVX2, NEON and the baseline. Highway's other targets would add
# build time and no speed, and vectors of unknown length cannot be members of a struct.
set(unused_targets HWY_AVX10_2 HWY_AVX3_SPR HWY_AVX3_ZEN4 HWY_AVX3_DL HWY_SSE4 HWY_SSSE3
  HWY_ALL_SVE HWY_RVV)
list(JOIN unused_targets | unused_targets)
set_source_files_properties(${cpu_sources} PROPERTIES
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(${unused_targets})")
# These leave their loops to the compiler's vectoriser.
set_source_files_properties(cpu/tiles.cpp cpu/update.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-math-errno;$<$<CONFIG:Release>:-O3>")

foreach(folder checkpoint compile data gpu nn optim precision)
  add_subdirectory(${folder})
endforeach()
if(MPI_FOUND)
  add_subdirectory(distributed)
endif()
if(STEPSCOPE_HAS_CUDA)
  add_subdirectory(cuda)
endif()
