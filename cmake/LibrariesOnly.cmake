# stepscope inside another project: each library is defined if what it needs is there, and is built
# only if something links it.

include(${CMAKE_CURRENT_LIST_DIR}/Find.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Targets.cmake)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()

# A stand-in for stepscope::NAME that stops the build of whatever links it, and says why.
function(stepscope_unavailable name)
  list(JOIN stepscope_missing ", " missing)
  add_custom_target(stepscope_${name}_is_unavailable VERBATIM
    COMMAND ${CMAKE_COMMAND} -E echo
      "stepscope::${name} needs these, and they were not found: ${missing}."
      "Install them and set CMAKE_PREFIX_PATH."
    COMMAND ${CMAKE_COMMAND} -E false)
  add_library(stepscope_${name} INTERFACE)
  add_library(stepscope::${name} ALIAS stepscope_${name})
  add_dependencies(stepscope_${name} stepscope_${name}_is_unavailable)
endfunction()

find_package(Threads REQUIRED)
add_subdirectory(collector/probe)
# CMake refuses to hand a C++ standard to a project that is in C alone.
get_directory_property(parent PARENT_DIRECTORY)
if(parent)
  get_directory_property(parent_has_cxx DIRECTORY ${parent} DEFINITION CMAKE_CXX_COMPILER_LOADED)
  if(NOT parent_has_cxx)
    set_property(TARGET stepscope_probe PROPERTY INTERFACE_COMPILE_FEATURES)
  endif()
endif()

stepscope_find_library(sqlite3 libsqlite sqlite3.h)
if(stepscope_missing)
  stepscope_unavailable(recorder)
else()
  add_subdirectory(base)
  add_subdirectory(trace)
  add_subdirectory(dialects)
  add_subdirectory(collector/recorder)
  add_subdirectory(collector/machine)
  if(STEPSCOPE_HAS_CUPTI)
    add_subdirectory(collector/cupti)
  endif()
endif()

set(stepscope_missing "")
stepscope_find(dnnl onednn CONFIG)
stepscope_find(hwy libhwy CONFIG)
stepscope_find(fmt fmt CONFIG)
stepscope_find(nlohmann_json nlohmann_json CONFIG)
# These two searches compile programs, which a project without the engine should not wait for.
if(NOT stepscope_missing)
  stepscope_find(OpenMP libgomp COMPONENTS CXX)
endif()
if(stepscope_missing)
  stepscope_unavailable(engine)
else()
  stepscope_find(MPI openmpi COMPONENTS C)
  add_subdirectory(engine)
endif()
if(stepscope_missing)
  stepscope_unavailable(distributed)
endif()
