# Its objects become part of the recorder's, so that users of the recorder link no further archive.
target_sources(stepscope_recorder_core PRIVATE
  cgroup.cpp
  core_ledger.cpp
  counter_writer.cpp
  gpu_reader.cpp
  gpu_watch.cpp
  machine_watch.cpp
  process_reader.cpp)
target_link_libraries(stepscope_recorder_core PRIVATE ${CMAKE_DL_LIBS})
