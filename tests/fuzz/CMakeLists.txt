if(STEPSCOPE_FUZZ)
  stepscope_executable(fuzz_target SOURCES fuzz_target.cpp LIBRARIES stepscope::importers)
  target_link_options(fuzz_target PRIVATE -fsanitize=fuzzer)
  return()
endif()

# Without libFuzzer it is only compiled, so that it keeps up with the parsers.
stepscope_library(fuzz_target SOURCES fuzz_target.cpp PRIVATE stepscope::importers)
stepscope_pytest(fuzz_seeds .)
