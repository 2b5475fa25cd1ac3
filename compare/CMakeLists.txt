stepscope_library(compare
  SOURCES
    comparison.cpp gates.cpp machine_speed.cpp overheads.cpp pages.cpp period.cpp
    step_time.cpp timing_gates.cpp words.cpp
  PUBLIC stepscope::outline
  PRIVATE fmt::fmt)
target_include_directories(stepscope_compare SYSTEM PRIVATE ${STEPSCOPE_BOOST_INCLUDE_DIR})
