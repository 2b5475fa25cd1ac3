stepscope_test(collector
  SOURCES
    address_map_test.cpp collectives_test.cpp compiles_test.cpp detail_test.cpp governor_test.cpp
    manual_recording.cpp memory_test.cpp recorder_test.cpp renewal_test.cpp schedule_test.cpp
    spans_test.cpp steps_test.cpp tally_test.cpp
  LIBRARIES stepscope::recorder stepscope::recorder_core)

if(STEPSCOPE_HAS_CUPTI)
  add_subdirectory(cupti)
endif()
if(TARGET stepscope_nvtx)
  add_subdirectory(nvtx)
endif()

add_subdirectory(hang)
add_subdirectory(machine)
add_subdirectory(pytorch)
add_subdirectory(sampler)
if(TARGET simulator)
  add_subdirectory(wheels)
endif()

# Programs for tests/cli/record to record.
stepscope_executable(c_client FOLDER tests
  SOURCES c_client.c LIBRARIES stepscope::probe Threads::Threads)
stepscope_executable(growing_client FOLDER tests
  SOURCES growing_client.cpp LIBRARIES stepscope::probe)
stepscope_executable(api_client FOLDER tests SOURCES api_client.cpp LIBRARIES stepscope::recorder)
# A sanitizer has a malloc of its own.
if(NOT STEPSCOPE_SANITIZE)
  stepscope_executable(malloc_client FOLDER tests
    SOURCES malloc_client.c LIBRARIES stepscope::probe Threads::Threads)
endif()

# These are preloaded into programs of the system too, which have no sanitizer.
foreach(fault faulty_disk fast_clock)
  add_library(${fault} MODULE ${fault}.c)
  stepscope_target_defaults(${fault})
  target_compile_options(${fault} PRIVATE -fno-sanitize=all)
  target_link_options(${fault} PRIVATE -fno-sanitize=all)
  target_link_libraries(${fault} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${fault} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tests)
endforeach()
