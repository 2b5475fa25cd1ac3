set(python_sources evaluation.cpp events.cpp hooks.cpp interpreter.cpp loop.cpp stacks.cpp)
list(TRANSFORM python_sources PREPEND python/)
# python/interpreter.h says why.
set_source_files_properties(${python_sources} PROPERTIES COMPILE_OPTIONS -fno-exceptions)

stepscope_library(probe SHARED
  SOURCES
    collectives.cpp compiles.cpp detail_switch.cpp gpu.cpp identity.cpp mapping.cpp memory.cpp
    probe.cpp process.cpp
    site_table.cpp sites.cpp spool_budget.cpp spool_writer.cpp step_forecast.cpp step_tracker.cpp
    tallies.cpp thread_state.cpp ${python_sources}
  PRIVATE Threads::Threads)

stepscope_for_foreign_processes(stepscope_probe exports.map)
