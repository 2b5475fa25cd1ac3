stepscope_library(probe SHARED
  SOURCES
    collectives.cpp compiles.cpp detail_switch.cpp gpu.cpp identity.cpp mapping.cpp memory.cpp
    pauses.cpp probe.cpp process.cpp
    site_table.cpp sites.cpp spool_budget.cpp spool_writer.cpp step_forecast.cpp step_tracker.cpp
    thread_state.cpp
  PRIVATE Threads::Threads)

stepscope_for_foreign_processes(stepscope_probe exports.map)
