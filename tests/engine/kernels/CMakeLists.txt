# The host's side of the kernels, which needs neither a GPU nor the rig. From an archive, the linker
# takes only the objects that these tests use.
add_library(stepscope_cuda_host_archive STATIC $<TARGET_OBJECTS:stepscope_cuda_host>)
stepscope_test(cuda_kernels
  SOURCES nvrtc_test.cpp walk_test.cpp
  LIBRARIES stepscope_cuda_host_archive stepscope::engine CUDA::cudart CUDA::nvrtc)
