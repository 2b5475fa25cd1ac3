# The engine's side of CUDA. It needs no toolkit: every call goes through runtime.h.
target_sources(stepscope_engine PRIVATE api.cpp loading.cpp segment_pool.cpp streams.cpp
  transfer.cpp)
target_link_libraries(stepscope_engine PRIVATE ${CMAKE_DL_LIBS})
