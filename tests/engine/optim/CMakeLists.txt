stepscope_test(optim SOURCES optimizer_test.cpp LIBRARIES stepscope::engine)
