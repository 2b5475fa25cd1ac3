stepscope_pytest(tutorial .)
# The order of its findings goes by time, which a test on the other processor would disturb.
set_tests_properties(tutorial PROPERTIES RUN_SERIAL ON)
