stepscope_executable(two_windows FOLDER tests
  SOURCES two_windows.cpp LIBRARIES stepscope::engine stepscope::recorder)

# What tools/gpu_check/pack puts into the archive.
set(packed
  stepscope gpt two_windows compile_test engine_cuda_test engine_operators_test
  stepscope_probe stepscope_cuda stepscope_cupti stepscope_nvtx)
add_custom_target(gpu_check)
add_dependencies(gpu_check ${packed} stepscope_pytorch)
list(TRANSFORM packed REPLACE "(.+)" "$<TARGET_FILE:\\1>\n")
string(JOIN "" packed ${packed})
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/gpu-check-files.txt CONTENT ${packed})

stepscope_pytest(gpu_check .)
