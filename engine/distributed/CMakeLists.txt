# The plug-in that holds all use of MPI. It takes types from the engine, and no code.
stepscope_library(mpi SHARED SOURCES mpi_transport.cpp PRIVATE MPI::MPI_C)
target_compile_definitions(stepscope_mpi PRIVATE OMPI_SKIP_MPICXX)
target_include_directories(stepscope_mpi PRIVATE
  $<TARGET_PROPERTY:stepscope_engine,INTERFACE_INCLUDE_DIRECTORIES>)

stepscope_library(distributed
  SOURCES buckets.cpp collectives.cpp communicator.cpp data_parallel.cpp gpu_link.cpp
          plug_in.cpp process_group.cpp reducer.cpp
  PUBLIC stepscope::engine
  PRIVATE Threads::Threads fmt::fmt)
add_dependencies(stepscope_distributed stepscope_mpi)
