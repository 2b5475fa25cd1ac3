# Its objects become part of the recorder's, so that users of the recorder link no further archive.
target_sources(stepscope_recorder_core PRIVATE
  announcement.cpp
  code_cache.cpp
  growth_meter.cpp
  inspector.cpp
  interpreter.cpp
  memory.cpp
  sampled_process.cpp
  sampler.cpp
  stack_text.cpp
  thread_watch.cpp)
