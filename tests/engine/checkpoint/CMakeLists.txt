stepscope_test(checkpoint SOURCES checkpoint_test.cpp LIBRARIES stepscope::engine)
