if(NOT STEPSCOPE_HAS_CUDA)
  return()
endif()

# Neither links the rig, so both run on a real GPU too.
stepscope_rig_test(engine_cuda
  SOURCES backward_test.cpp graph_test.cpp memory_test.cpp streams_test.cpp training_test.cpp
  LIBRARIES stepscope::engine stepscope::recorder stepscope_external::sqlite3)
# CTest runs this as a world of one, and test_programs.py under mpirun.
stepscope_rig_test(distributed_cuda SOURCES ranks_test.cpp LIBRARIES stepscope::distributed)

stepscope_pytest(cuda_programs .)
set_property(TEST cuda_programs APPEND PROPERTY ENVIRONMENT STEPSCOPE_MPIRUN=${MPIEXEC_EXECUTABLE})
