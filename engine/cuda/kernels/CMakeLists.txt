target_sources(stepscope_cuda_host PRIVATE plan.cpp)
target_sources(stepscope_cuda_kernels PRIVATE
  find_extreme.cu generate.cu indexing.cu layer_norm.cu map.cu pooling.cu reduce.cu rotate.cu
  softmax.cu transpose.cu update.cu)
# Kernels call the constexpr arithmetic that they share with the CPU.
target_compile_options(stepscope_cuda_kernels PRIVATE --expt-relaxed-constexpr)
# Most of a small file's time goes on headers, once for each architecture.
set_target_properties(stepscope_cuda_kernels PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Rounding each product, as generated kernels do, makes compiled and eager results the same.
set_source_files_properties(map.cu TARGET_DIRECTORY stepscope_cuda_kernels PROPERTIES
  COMPILE_OPTIONS --fmad=false)
