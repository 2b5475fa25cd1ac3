stepscope_pytest(compatibility .)

stepscope_test(old_checkpoint SOURCES old_checkpoint_test.cpp LIBRARIES stepscope::engine)
target_compile_definitions(old_checkpoint_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
