stepscope_test(sampler
  SOURCES growth_meter_test.cpp interpreter_test.cpp stack_recorder_test.cpp
  LIBRARIES stepscope::recorder_core)
stepscope_executable(without_reading FOLDER tests SOURCES without_reading.c)

# It is loaded into Pythons, which have no sanitizer.
add_library(own_frames MODULE
  own_frames.cpp ${PROJECT_SOURCE_DIR}/collector/pytorch/bridge/python_frames.cpp)
stepscope_target_defaults(own_frames)
target_compile_features(own_frames PRIVATE cxx_std_17)
target_compile_options(own_frames PRIVATE -fno-sanitize=all)
target_link_options(own_frames PRIVATE -fno-sanitize=all -static-libstdc++)
set_target_properties(own_frames PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tests)

stepscope_pytest(sampled_pythons .)
