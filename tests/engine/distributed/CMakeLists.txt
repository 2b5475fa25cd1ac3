# CTest runs this as a world of one, and test_ranks.py under mpirun.
stepscope_test(distributed SOURCES data_parallel_test.cpp process_group_test.cpp
  LIBRARIES stepscope::distributed)

stepscope_executable(faulty_rank FOLDER tests SOURCES faulty_rank.cpp
  LIBRARIES stepscope::distributed)
target_compile_options(faulty_rank PRIVATE -O0)

stepscope_pytest(ranks .)
set_tests_properties(ranks PROPERTIES RUN_SERIAL ON)
set_property(TEST ranks APPEND PROPERTY ENVIRONMENT STEPSCOPE_MPIRUN=${MPIEXEC_EXECUTABLE})
