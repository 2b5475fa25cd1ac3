target_sources(stepscope_cuda_host PRIVATE context.cpp entry.cpp memory.cpp
  ring.cpp streams.cpp)

list(JOIN STEPSCOPE_CUDA_ARCHITECTURES , architectures)
set_source_files_properties(entry.cpp context.cpp TARGET_DIRECTORY stepscope_cuda_host PROPERTIES
  COMPILE_DEFINITIONS STEPSCOPE_CUDA_ARCHITECTURES=${architectures})
