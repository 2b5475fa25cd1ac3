target_sources(stepscope_engine PRIVATE captured_call.cpp captures.cpp compiled_function.cpp
  cuda_graph.cpp formulas.cpp fuse.cpp graph_tracer.cpp optimize.cpp replay.cpp reporter.cpp
  signature.cpp variants.cpp)
