# The engine's CUDA plug-in. Its host code is compiled once, and the tests' rig links it too.
add_library(stepscope_cuda_host OBJECT check.cpp staging.cpp)
add_library(stepscope_cuda_kernels OBJECT)

foreach(part host kernels)
  stepscope_target_defaults(stepscope_cuda_${part})
  target_include_directories(stepscope_cuda_${part} PRIVATE
    $<TARGET_PROPERTY:stepscope_engine,INTERFACE_INCLUDE_DIRECTORIES>)
  set_target_properties(stepscope_cuda_${part} PROPERTIES
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
endforeach()
target_include_directories(stepscope_cuda_host SYSTEM PRIVATE
  ${CUDAToolkit_INCLUDE_DIRS} ${STEPSCOPE_cudnn_INCLUDE_DIR} ${STEPSCOPE_nccl_INCLUDE_DIR})
target_link_libraries(stepscope_cuda_host PRIVATE fmt::fmt)

add_subdirectory(fusion)
add_subdirectory(kernels)
add_subdirectory(libraries)
add_subdirectory(runtime)

# From the engine it takes only its own copy of the arithmetic on shapes and layouts.
add_library(stepscope_cuda MODULE)
target_link_libraries(stepscope_cuda PRIVATE stepscope_cuda_host stepscope_cuda_kernels
  stepscope::engine CUDA::cudart CUDA::cublasLt CUDA::nvrtc
  stepscope_external::cudnn stepscope_external::nccl)
target_link_options(stepscope_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
stepscope_ship(stepscope_cuda)
