stepscope_library(trace
  SOURCES
    catalog.cpp
    catalog_translation.cpp
    catalog_writer.cpp
    compile_accounts.cpp
    kernel_names.cpp
    large_array.cpp
    launch_ledger.cpp
    merging/clocks.cpp
    merging/memory.cpp
    merging/overlaps.cpp
    merging/parts.cpp
    model.cpp
    output_file.cpp
    parallel.cpp
    query.cpp
    reader.cpp
    schema.cpp
    sqlite.cpp
    utf8.cpp
    writer.cpp
  PRIVATE stepscope_external::sqlite3 Threads::Threads)
stepscope_embed(stepscope_trace views.sql)
