stepscope_test(engine_core
  SOURCES
    autograd_test.cpp errors_test.cpp layout_test.cpp memory_test.cpp numerics_test.cpp
    recording_test.cpp
  LIBRARIES stepscope::engine stepscope::recorder stepscope_external::sqlite3)
