stepscope_test(trace
  SOURCES
    file_test.cpp health_test.cpp large_test.cpp lockless_test.cpp
    memory_gap_test.cpp names_test.cpp
    output_file_test.cpp pages_test.cpp
    rank_set_test.cpp retention_test.cpp sampling_test.cpp size_limit_test.cpp
    stack_samples_test.cpp standstill_test.cpp step_group_test.cpp views_test.cpp
  LIBRARIES stepscope::trace)
