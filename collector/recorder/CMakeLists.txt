# Reads spools and runs jobs. It knows the probe's record layout but does not load the probe.
stepscope_library(recorder_core
  SOURCES
    decode/call_table.cpp
    decode/collective_details.cpp
    decode/collective_ledger.cpp
    decode/compile_details.cpp
    decode/decoder.cpp
    decode/event_records.cpp
    decode/gpu_decoder.cpp
    decode/gpu_details.cpp
    decode/memory_ledger.cpp
    decode/operator_details.cpp
    decode/process_notes.cpp
    decode/process_recorder.cpp
    decode/site_map.cpp
    decode/span_history.cpp
    files/job_membership.cpp
    files/job_traces.cpp
    files/leftovers.cpp
    files/numbered_traces.cpp
    files/tidying.cpp
    files/trace_file.cpp
    launch/family.cpp
    hang/hang_watch.cpp
    hang/job_board.cpp
    hang/process_observer.cpp
    hang/stack_signs.cpp
    hang/stall_clock.cpp
    hang/system_signs.cpp
    launch/folding.cpp
    launch/injection.cpp
    launch/job.cpp
    launch/job_recorder.cpp
    launch/plug_ins.cpp
    launch/process_watch.cpp
    launch/record_block.cpp
    launch/record_command.cpp
    launch/record_loop.cpp
    launch/detached_recorder.cpp
    launch/signal_witness.cpp
    launch/spawn.cpp
    launch/stack_recorder.cpp
    launch/verdict_process.cpp
    policy/capture.cpp
    policy/overhead_governor.cpp
    policy/rare_phases.cpp
    policy/recorder_line.cpp
    policy/shared_budget.cpp
    policy/supervisor.cpp
    policy/window_files.cpp
    spool/control_file.cpp
    spool/resume_point.cpp
    spool/spool_file.cpp
    spool/spool_folder.cpp
    spool/spool_reader.cpp
    spool/tick_clock.cpp
    steps/gpu_pace.cpp
    steps/range_steps.cpp
    steps/slow_step_ranges.cpp
    steps/step_builder.cpp
    steps/step_range.cpp
    steps/step_series.cpp
  PUBLIC stepscope::trace
  PRIVATE Threads::Threads)
target_include_directories(stepscope_recorder_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/collector/probe/include>)

stepscope_library(recorder
  SOURCES launch/gpu_tracing.cpp recording.cpp
  PUBLIC stepscope::probe
  PRIVATE stepscope::recorder_core Threads::Threads ${CMAKE_DL_LIBS})
