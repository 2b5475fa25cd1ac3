target_sources(stepscope_cuda_host PRIVATE compiler.cpp run_program.cpp source.cpp)
stepscope_embed(stepscope_cuda_host
  narrow_floats.h ../kernels/packs.cuh ../kernels/reals.cuh ../kernels/walk.h)
