stepscope_library(trace
  SOURCES
    merge/clocks.cpp
    merge/memory.cpp
    merge/overlaps.cpp
    merge/parts.cpp
    model/catalog.cpp
    model/catalog_renewal.cpp
    model/catalog_translation.cpp
    model/compile_accounts.cpp
    model/health.cpp
    model/job_layout.cpp
    model/launch_ledger.cpp
    model/memory_gap.cpp
    model/model.cpp
    model/process_facts.cpp
    model/rank_set.cpp
    model/secrets.cpp
    model/source_facts.cpp
    model/step_group.cpp
    store/catalog_writer.cpp
    store/claim.cpp
    store/journal.cpp
    store/lockless_files.cpp
    store/query.cpp
    store/reader.cpp
    store/retention/detail_remover.cpp
    store/retention/retention.cpp
    store/retention/series_thinner.cpp
    store/retention/stack_folder.cpp
    store/retention/step_folder.cpp
    store/retention/stored_names.cpp
    store/retention/summary_keeper.cpp
    store/sampling/memory_windows.cpp
    store/sampling/step_sample.cpp
    store/sampling/window_reader.cpp
    store/schema.cpp
    store/sqlite.cpp
    store/stacks/coarse_stacks.cpp
    store/stacks/stack_fold.cpp
    store/stacks/stack_reader.cpp
    store/writer.cpp
  PRIVATE stepscope_external::sqlite3 Threads::Threads)
target_sources(stepscope_trace PRIVATE $<TARGET_OBJECTS:stepscope_base>)
if(STEPSCOPE_BUILD_PROGRAMS)
  target_link_libraries(stepscope_trace PRIVATE simdutf::simdutf)
endif()
stepscope_embed(stepscope_trace store/views.sql)
