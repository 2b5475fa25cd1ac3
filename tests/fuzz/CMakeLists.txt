if(STEPSCOPE_FUZZ)
  set(reader code_cache.cpp interpreter.cpp memory.cpp stack_text.cpp)
  list(TRANSFORM reader PREPEND ${PROJECT_SOURCE_DIR}/collector/sampler/)
  stepscope_executable(fuzz_target SOURCES fuzz_target.cpp ${reader} LIBRARIES stepscope::importers)
  target_link_options(fuzz_target PRIVATE -fsanitize=fuzzer)
  return()
endif()

# Without libFuzzer it is only compiled, so that it keeps up with the parsers.
stepscope_library(fuzz_target SOURCES fuzz_target.cpp PRIVATE stepscope::importers)
stepscope_pytest(fuzz_seeds .)
