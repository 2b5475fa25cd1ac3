target_sources(stepscope_engine PRIVATE adam.cpp clipping.cpp optimizer.cpp sgd.cpp
  state_dict.cpp)
