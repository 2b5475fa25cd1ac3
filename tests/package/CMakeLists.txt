stepscope_pytest(package .)

# The tests build these from outside. This target only tells the linter how to read them.
add_library(outside_users OBJECT EXCLUDE_FROM_ALL
  outside/engine_user.cpp outside/probe_user.cpp outside/recorder_user.cpp)
target_link_libraries(outside_users PRIVATE stepscope::engine stepscope::recorder)
