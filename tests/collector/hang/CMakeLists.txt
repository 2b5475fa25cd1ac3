stepscope_test(hang_signs SOURCES signs_test.cpp stall_clock_test.cpp LIBRARIES stepscope::recorder_core)
stepscope_pytest(hang_watch .)
