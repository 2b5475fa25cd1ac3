stepscope_test(data SOURCES augmentation_test.cpp loader_test.cpp steps_test.cpp workers_test.cpp
  LIBRARIES stepscope::engine stepscope::recorder stepscope::trace)
