# These know NVTX's headers and nothing of stepscope. The library has its own copy of NVTX.
add_library(nvtx_library SHARED library.c)
stepscope_target_defaults(nvtx_library)
stepscope_executable(nvtx_program FOLDER tests SOURCES program.c LIBRARIES nvtx_library Threads::Threads)
stepscope_executable(nvtx_with_probe FOLDER tests SOURCES with_probe.c LIBRARIES stepscope::probe)

foreach(target nvtx_library nvtx_program nvtx_with_probe)
  target_include_directories(${target} SYSTEM PRIVATE ${STEPSCOPE_NVTX_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

stepscope_pytest(nvtx .)
