# Its objects become part of stepscope::trace, so that users of the recorder link no further archive.
add_library(stepscope_base OBJECT
  intervals.cpp
  large_array.cpp
  output_file.cpp
  parallel.cpp
  running_process.cpp
  scratch_file.cpp
  utf8.cpp)
stepscope_target_defaults(stepscope_base)
target_compile_features(stepscope_base PUBLIC cxx_std_20)
if(STEPSCOPE_BUILD_PROGRAMS)
  target_link_libraries(stepscope_base PRIVATE simdutf::simdutf)
  set_source_files_properties(utf8.cpp PROPERTIES COMPILE_DEFINITIONS STEPSCOPE_HAS_SIMDUTF)
endif()
