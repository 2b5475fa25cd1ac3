# Finds the CUDA toolkit. Without it, all but the CUDA and CUPTI plug-ins is built.
#
# Sets STEPSCOPE_HAS_CUPTI if the toolkit has CUPTI, and STEPSCOPE_HAS_CUDA if it can build the engine's plug-in.

if(DEFINED ENV{STEPSCOPE_CUDA})
  set(cuda_default $ENV{STEPSCOPE_CUDA})
elseif(STEPSCOPE_BUILD_PROGRAMS)
  set(cuda_default AUTO)
else()
  set(cuda_default OFF) # It would choose the CUDA compiler for the project around us.
endif()
set(STEPSCOPE_CUDA ${cuda_default} CACHE STRING "Build the CUDA plug-ins: ON, OFF, or AUTO where they can be")
set(STEPSCOPE_CUDA_ARCHITECTURES "80;90;100" CACHE STRING "The compute capabilities to build kernels for")
set(STEPSCOPE_CUPTI_HEADERS "" CACHE PATH "CUDA's and CUPTI's headers, to build the CUPTI plug-in with no toolkit")
set(STEPSCOPE_HAS_CUPTI OFF)
set(STEPSCOPE_HAS_CUDA OFF)

macro(stepscope_without_cuda missing)
  if(NOT STEPSCOPE_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "STEPSCOPE_CUDA is ON, and ${missing} was not found. Set CUDAToolkit_ROOT.")
  endif()
  message(STATUS "Building without the engine's CUDA plug-in: ${missing} was not found")
  return()
endmacro()

if(NOT STEPSCOPE_CUDA)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND)
  stepscope_without_cuda("the CUDA toolkit")
endif()

find_path(STEPSCOPE_CUPTI_INCLUDE_DIR cupti.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
if(STEPSCOPE_CUPTI_INCLUDE_DIR)
  set(STEPSCOPE_HAS_CUPTI ON)
  set(STEPSCOPE_CUPTI_HEADERS ${STEPSCOPE_CUPTI_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
elseif(NOT STEPSCOPE_CUDA STREQUAL AUTO)
  stepscope_without_cuda(CUPTI)
endif()

if(CUDAToolkit_VERSION VERSION_LESS 13 OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  stepscope_without_cuda("nvcc 13 or later")
endif()
foreach(name cudnn nccl)
  find_path(STEPSCOPE_${name}_INCLUDE_DIR ${name}.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(STEPSCOPE_${name}_LIBRARY ${name} HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(NOT STEPSCOPE_${name}_INCLUDE_DIR OR NOT STEPSCOPE_${name}_LIBRARY)
    stepscope_without_cuda(${name})
  endif()
  add_library(stepscope_external::${name} SHARED IMPORTED)
  set_target_properties(stepscope_external::${name} PROPERTIES
    IMPORTED_LOCATION ${STEPSCOPE_${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${STEPSCOPE_${name}_INCLUDE_DIR})
endforeach()

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "nvcc")
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "The compiler for nvcc's host code")
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY None) # The plug-in links the shared one itself.
# Machine code for each, and the newest one's PTX, which a driver compiles for later GPUs.
list(TRANSFORM STEPSCOPE_CUDA_ARCHITECTURES APPEND -real OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
list(GET STEPSCOPE_CUDA_ARCHITECTURES -1 newest_architecture)
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^${newest_architecture}-real$" ${newest_architecture})
enable_language(CUDA)
set(STEPSCOPE_HAS_CUDA ON)
