stepscope_test(collector
  SOURCES
    compiles_test.cpp manual_recording.cpp memory_test.cpp recorder_test.cpp spans_test.cpp steps_test.cpp
  LIBRARIES stepscope::recorder stepscope::recorder_core)

if(STEPSCOPE_HAS_CUPTI)
  add_subdirectory(cupti)
endif()
if(TARGET stepscope_nvtx)
  add_subdirectory(nvtx)
endif()

add_subdirectory(pytorch)

# Programs for tests/cli/test_record.py to record.
stepscope_executable(c_client FOLDER tests
  SOURCES c_client.c LIBRARIES stepscope::probe Threads::Threads)
stepscope_executable(api_client FOLDER tests SOURCES api_client.cpp LIBRARIES stepscope::recorder)
