stepscope_test(exporters SOURCES pieces_test.cpp LIBRARIES stepscope::exporters)
