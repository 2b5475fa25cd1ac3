stepscope_test(nn SOURCES layers_test.cpp module_test.cpp paths_test.cpp prune_test.cpp
  LIBRARIES stepscope::engine stepscope::recorder stepscope::trace)
