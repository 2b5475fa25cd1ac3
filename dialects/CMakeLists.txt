# The recorder needs these too. They become part of stepscope::trace, as base/ does, so that its
# users link no further archive and need no further library.
add_library(stepscope_gpu_names OBJECT gpu/call_names.cpp gpu/kernel_names.cpp)
stepscope_target_defaults(stepscope_gpu_names)
target_compile_features(stepscope_gpu_names PUBLIC cxx_std_20)
target_sources(stepscope_trace PRIVATE $<TARGET_OBJECTS:stepscope_gpu_names>)
if(NOT STEPSCOPE_BUILD_PROGRAMS)
  return()
endif()

stepscope_library(dialects
  SOURCES
    arguments.cpp
    collectives.cpp
    find_dialect.cpp
    gpu/models.cpp
    gpu/peaks.cpp
    parallelism.cpp
    pytorch/formulas.cpp
    pytorch/guard.cpp
    pytorch/habits.cpp
    pytorch/kineto.cpp
    pytorch/memory_names.cpp
    pytorch/names.cpp
    pytorch/operands.cpp
    pytorch/operator_costs.cpp
    pytorch/operator_forms.cpp
    pytorch/pauses.cpp
    pytorch/stacks.cpp
    pytorch/standing_stack.cpp
    pytorch/wrappers.cpp
    work_kinds.cpp
    xla/names.cpp
  PUBLIC stepscope::trace
  PRIVATE simdjson::simdjson)
