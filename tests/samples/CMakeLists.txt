# The examples of each of these pages make one program.
foreach(page compile data engine precision)
  string(REPLACE engine README file ${page})
  set(guide ${PROJECT_SOURCE_DIR}/docs/engine/${file}.md)
  add_custom_command(OUTPUT ${page}_guide.cpp
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/extract_examples.py ${guide} ${page}_guide.cpp
    DEPENDS ${guide} extract_examples.py)
  list(APPEND guides ${page}_guide)
endforeach()

foreach(program copy_checkpoint scaled_steps ten_steps ${guides})
  stepscope_executable(${program} FOLDER tests SOURCES ${program}.cpp LIBRARIES stepscope::samples)
  target_compile_options(${program} PRIVATE -O0)
endforeach()

stepscope_pytest(samples .)
# They use every core, and OpenMP's threads stall each other when they must share.
set_tests_properties(samples PROPERTIES RUN_SERIAL ON)
set_property(TEST samples APPEND PROPERTY ENVIRONMENT STEPSCOPE_MPIRUN=${MPIEXEC_EXECUTABLE})
