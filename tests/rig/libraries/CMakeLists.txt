# The doubles of cuBLASLt, cuDNN and NCCL. What they leave undefined comes from the real libraries,
# which follow them in the order of linking.
stepscope_library(rig_libraries SHARED
  SOURCES
    collective.cpp convolution.cpp cublaslt.cpp cudnn.cpp cudnn_engines.cpp exchange.cpp nccl.cpp
    product.cpp view.cpp
  PUBLIC stepscope::rig CUDA::cublasLt stepscope_external::cudnn stepscope_external::nccl
  PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(stepscope_rig_libraries PRIVATE
  STEPSCOPE_REAL_LIBRARY_PATH="${STEPSCOPE_cudnn_LIBRARY}")
set_source_files_properties(convolution.cpp product.cpp view.cpp PROPERTIES COMPILE_OPTIONS -O3)

# The double of CUPTI, which programs find by its name.
stepscope_library(rig_cupti SHARED
  SOURCES activity_buffers.cpp activity_records.cpp cupti.cpp tracer.cpp
  PRIVATE stepscope::rig ${CMAKE_DL_LIBS})
set_target_properties(stepscope_rig_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
target_include_directories(stepscope_rig_cupti SYSTEM PUBLIC ${STEPSCOPE_CUPTI_INCLUDE_DIR})
target_compile_definitions(stepscope_rig_cupti PRIVATE
  STEPSCOPE_REAL_LIBRARY_PATH="${CUDA_cupti_LIBRARY}")
# The rig and a worker thread go on calling it after dlclose.
target_link_options(stepscope_rig_cupti PRIVATE LINKER:-z,nodelete)
add_dependencies(rig stepscope_rig_cupti)

# It needs the doubles alone, and not the engine's plug-in.
stepscope_test(rig_libraries LAUNCHER ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tests/on_rig
  SOURCES cublaslt_test.cpp cudnn_test.cpp cupti_test.cpp nccl_test.cpp
  LIBRARIES stepscope::rig_libraries stepscope::rig_cupti)
add_dependencies(rig_libraries_test stepscope_rig_driver)
set_tests_properties(rig_libraries PROPERTIES ENVIRONMENT STEPSCOPE_RIG_DEVICES=2)
