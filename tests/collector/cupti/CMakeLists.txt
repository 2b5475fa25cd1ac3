# These fill buffers with the structs of CUDA 13, for the real libcupti to walk.
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13 AND TARGET CUDA::cupti)
  add_library(stepscope_real_cupti INTERFACE)
  # It is reached through dlsym alone.
  target_link_libraries(stepscope_real_cupti INTERFACE
    -Wl,--push-state,--no-as-needed CUDA::cupti -Wl,--pop-state)

  stepscope_test(cupti
    SOURCES
      ../manual_recording.cpp activities_test.cpp flush_thread_test.cpp gpu_trace.cpp launches_test.cpp
    LIBRARIES stepscope_cupti_core stepscope_real_cupti stepscope::recorder_core)
  stepscope_benchmark(cupti_decoding SOURCES ../../bench/programs/cupti_decoding.cpp
    LIBRARIES stepscope_cupti_core stepscope_real_cupti stepscope::recorder_core)
endif()

stepscope_executable(cupti_diagnosis FOLDER tests SOURCES diagnosis.cpp LIBRARIES ${CMAKE_DL_LIBS})
add_dependencies(cupti_diagnosis stepscope_cupti)
stepscope_pytest(cupti_cuda12 test_cuda12.py)
set_property(TEST cupti_cuda12 APPEND PROPERTY ENVIRONMENT STEPSCOPE_CXX=${CMAKE_CXX_COMPILER})

if(STEPSCOPE_HAS_CUDA)
  stepscope_executable(cuda_client FOLDER tests LIBRARIES stepscope::recorder ${CMAKE_DL_LIBS})
  stepscope_rig_kernels(cuda_client cuda_client.cu)
  add_dependencies(cuda_client stepscope_rig_cupti stepscope_rig_driver)
  stepscope_pytest(cupti_on_rig test_on_rig.py)
endif()
