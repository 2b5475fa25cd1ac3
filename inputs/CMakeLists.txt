stepscope_library(inputs
  SOURCES
    earlier_runs.cpp early_read.cpp file_kinds.cpp growing_job.cpp input_files.cpp job.cpp
    listing.cpp queryable_trace.cpp ranges_as_steps.cpp rank_batches.cpp
  PUBLIC stepscope::exporters stepscope::importers stepscope::recorder_core)
