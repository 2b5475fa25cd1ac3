stepscope_test(compile
  SOURCES
    breaks_test.cpp cuda_fusion_test.cpp graph_test.cpp guards_test.cpp meta_test.cpp
    property_test.cpp random_program.cpp
  LIBRARIES stepscope::engine stepscope::recorder stepscope::trace)
stepscope_rerun_on_rig(compile)
