stepscope_pytest(pytorch .)
# Some of its findings are about time, which a test on the other processor would take from them.
set_tests_properties(pytorch PROPERTIES RUN_SERIAL ON)
