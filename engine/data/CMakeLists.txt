target_sources(stepscope_engine PRIVATE batch_maker.cpp batch_source.cpp dataset.cpp loader.cpp
  sampler.cpp worker_pool.cpp)
