add_library(stepscope_rig_injected MODULE injected.cpp)
stepscope_target_defaults(stepscope_rig_injected)

stepscope_test(rig SOURCES driver_test.cpp LIBRARIES stepscope::rig_driver)
stepscope_rig_kernels(rig_test kernels_test.cu memory_test.cu nvrtc_test.cu streams_test.cu)
add_dependencies(rig_test stepscope_rig_injected)
target_compile_definitions(rig_test PRIVATE
  INJECTED_LIBRARY="$<TARGET_FILE:stepscope_rig_injected>")
set_tests_properties(rig PROPERTIES ENVIRONMENT STEPSCOPE_RIG_DEVICES=2)
