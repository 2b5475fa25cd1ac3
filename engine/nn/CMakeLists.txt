target_sources(stepscope_engine PRIVATE attention.cpp layers.cpp module.cpp module_scope.cpp moving.cpp
  normalization.cpp parameter.cpp prune.cpp pruning_mask.cpp sequential.cpp summary.cpp)
