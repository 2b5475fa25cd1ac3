add_custom_target(benchmarks)

# Some tests run out of memory on purpose, which a sanitizer would otherwise end them for.
set(sanitizer_options
  ASAN_OPTIONS=string_append::allocator_may_return_null=1
  TSAN_OPTIONS=string_append::allocator_may_return_null=1)

# stepscope_test(NAME SOURCES ... LIBRARIES ... [LAUNCHER PROGRAM]): a GoogleTest program,
# bin/tests/NAME_test.
function(stepscope_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LAUNCHER" "SOURCES;LIBRARIES")
  stepscope_executable(${name}_test FOLDER tests
    SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Test code is not worth optimising, and builds much faster without.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${arg_LAUNCHER} $<TARGET_FILE:${name}_test> --gtest_brief=1
    --gtest_output=xml:${PROJECT_BINARY_DIR}/test-results/${name}.xml)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${sanitizer_options}")
endfunction()

# stepscope_rig_test(NAME SOURCES ... LIBRARIES ...): one that has the host rig for its GPU.
function(stepscope_rig_test name)
  stepscope_test(${name} ${ARGN} LAUNCHER ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tests/on_rig)
  add_dependencies(${name}_test rig)
endfunction()

# stepscope_rerun_on_rig(NAME) runs a stepscope_test's suites that start with "Cuda" on the rig.
# Without the cache each tensor is an allocation of its own, so the rig sees any overrun.
function(stepscope_rerun_on_rig name)
  if(NOT STEPSCOPE_HAS_CUDA)
    return()
  endif()
  add_dependencies(${name}_test rig)
  add_test(NAME ${name}_on_rig
    COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tests/on_rig $<TARGET_FILE:${name}_test>
      --gtest_brief=1 --gtest_filter=Cuda*
      --gtest_output=xml:${PROJECT_BINARY_DIR}/test-results/${name}_on_rig.xml)
  set_tests_properties(${name}_on_rig PROPERTIES
    ENVIRONMENT STEPSCOPE_CUDA_CACHE=0 ENVIRONMENT_MODIFICATION "${sanitizer_options}")
endfunction()

# stepscope_pytest(NAME PATH): tests that drive the built programs, as a user would.
function(stepscope_pytest name path)
  add_test(NAME ${name} COMMAND Python3::Interpreter -m pytest -q -rs
    --junit-xml=${PROJECT_BINARY_DIR}/test-results/${name}.xml ${CMAKE_CURRENT_SOURCE_DIR}/${path})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT STEPSCOPE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    ENVIRONMENT_MODIFICATION "${sanitizer_options}")
endfunction()

# stepscope_benchmark(NAME SOURCES ... LIBRARIES ...): bin/bench/NAME, for `./dev bench`.
function(stepscope_benchmark name)
  stepscope_executable(${name} FOLDER bench ${ARGN})
  add_dependencies(benchmarks ${name})
endfunction()

# The rig switches between a block's threads in x86-64 assembly.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(STEPSCOPE_HAS_CUDA OFF)
endif()
if(STEPSCOPE_HAS_CUDA)
  add_subdirectory(rig)
endif()
add_subdirectory(analyzer)
add_subdirectory(bench)
add_subdirectory(cli)
add_subdirectory(collector)
add_subdirectory(compare)
add_subdirectory(compatibility)
add_subdirectory(dialects)
add_subdirectory(docs)
add_subdirectory(engine)
add_subdirectory(exporters)
if(STEPSCOPE_HAS_CUDA AND TARGET stepscope_cupti AND TARGET stepscope_nvtx AND NOT STEPSCOPE_SANITIZE)
  add_subdirectory(gpu_check)
endif()
add_subdirectory(fuzz)
add_subdirectory(golden)
add_subdirectory(importers)
add_subdirectory(inputs)
if(STEPSCOPE_BUILD_VIEWER AND NOT STEPSCOPE_SANITIZE)
  add_subdirectory(package)
endif()
add_subdirectory(python)
add_subdirectory(samples)
add_subdirectory(tools)
add_subdirectory(trace)
add_subdirectory(tutorial)
if(STEPSCOPE_BUILD_VIEWER)
  add_subdirectory(viewer)
endif()
