find_path(STEPSCOPE_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS}
  PATH_SUFFIXES targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
if(NOT STEPSCOPE_NVTX_INCLUDE_DIR)
  message(STATUS "Building without the NVTX plug-in: nvtx3/nvToolsExt.h was not found")
  return()
endif()

stepscope_library(nvtx SHARED
  SOURCES injection.cpp names.cpp ranges.cpp threads.cpp
  PRIVATE stepscope::probe Threads::Threads)
target_include_directories(stepscope_nvtx SYSTEM PRIVATE ${STEPSCOPE_NVTX_INCLUDE_DIR})
target_compile_definitions(stepscope_nvtx PRIVATE NVTX_NO_IMPL)
stepscope_for_foreign_processes(stepscope_nvtx exports.map)
stepscope_ship(stepscope_nvtx)
