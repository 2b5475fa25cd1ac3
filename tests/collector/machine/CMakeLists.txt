add_library(nvml_double MODULE nvml_double.cpp)
stepscope_target_defaults(nvml_double)
# Recorders without a sanitizer load it too.
target_compile_options(nvml_double PRIVATE -fno-sanitize=all)
target_link_options(nvml_double PRIVATE -fno-sanitize=all)
set_target_properties(nvml_double PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/nvml-double)
foreach(target rig simulator cuda_client)
  if(TARGET ${target})
    add_dependencies(${target} nvml_double)
  endif()
endforeach()

stepscope_test(machine SOURCES gpu_test.cpp watch_test.cpp LIBRARIES stepscope::recorder_core)
target_compile_definitions(machine_test PRIVATE NVML_DOUBLE="$<TARGET_FILE:nvml_double>")
add_dependencies(machine_test nvml_double)

stepscope_executable(greedy_client FOLDER tests
  SOURCES greedy_client.cpp LIBRARIES stepscope::recorder Threads::Threads)
stepscope_pytest(machine_programs .)
set_property(TEST machine_programs APPEND PROPERTY ENVIRONMENT STEPSCOPE_CXX=${CMAKE_CXX_COMPILER})

# A test compiles this against the pinned toolkit. The target only tells the lint how to read it.
add_library(nvml_layout OBJECT EXCLUDE_FROM_ALL nvml_layout.cpp)
stepscope_target_defaults(nvml_layout)
