# All but the exports, for tests to link. It uses CUDA's headers and none of its libraries.
add_library(stepscope_cupti_core OBJECT
  activity_decoder.cpp activity_names.cpp api.cpp buffer_pool.cpp flush_thread.cpp devices.cpp
  graph_watch.cpp libraries.cpp spool_output.cpp session.cpp tracer.cpp)
stepscope_target_defaults(stepscope_cupti_core)
set_target_properties(stepscope_cupti_core PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(stepscope_cupti_core SYSTEM PUBLIC ${STEPSCOPE_CUPTI_HEADERS})
target_link_libraries(stepscope_cupti_core PUBLIC stepscope::probe Threads::Threads ${CMAKE_DL_LIBS})

stepscope_library(cupti SHARED SOURCES plug_in.cpp PRIVATE stepscope_cupti_core)
stepscope_for_foreign_processes(stepscope_cupti exports.map)
# Beside an older probe it must fail to load, and not end the program at some later call.
target_link_options(stepscope_cupti PRIVATE LINKER:-z,now)
stepscope_ship(stepscope_cupti)
add_dependencies(stepscope_recorder stepscope_cupti)
