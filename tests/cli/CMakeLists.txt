stepscope_pytest(cli .)

add_library(faulty_driver MODULE faulty_driver.c)
stepscope_target_defaults(faulty_driver)
set_target_properties(faulty_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/faulty-driver)
stepscope_executable(failing_job FOLDER tests
  SOURCES failing_job.cpp LIBRARIES stepscope::probe Threads::Threads)
