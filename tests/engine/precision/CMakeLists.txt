stepscope_test(precision SOURCES autocast_test.cpp grad_scaler_test.cpp
  LIBRARIES stepscope::engine stepscope::recorder stepscope::trace)
