stepscope_test(engine_operators
  SOURCES
    creation_cases.cpp cuda_test.cpp elementwise_cases.cpp gpu_path_cases.cpp harness_test.cpp
    image_cases.cpp indexing_cases.cpp loss_cases.cpp matmul_cases.cpp normalization_cases.cpp
    reduction_cases.cpp reference.cpp trial.cpp update_cases.cpp view_cases.cpp
  LIBRARIES stepscope::engine hwy::hwy)
target_compile_definitions(engine_operators_test PRIVATE
  STEPSCOPE_ENGINE_HEADERS="${PROJECT_SOURCE_DIR}/engine/include/stepscope")
stepscope_rerun_on_rig(engine_operators)
