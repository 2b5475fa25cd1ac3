# What tools/package.py takes from the build. It is no install() rule, because CMake would then pad
# the built programs' run paths with empty entries, which stand for the working folder.

get_property(shipped GLOBAL PROPERTY STEPSCOPE_SHIPPED)
foreach(library probe mpi trace recorder_core recorder engine distributed)
  list(APPEND shipped stepscope_${library})
endforeach()
add_custom_target(packed_files)
add_dependencies(packed_files programs ${shipped})

set(folder ${PROJECT_BINARY_DIR}/packing)
list(TRANSFORM shipped REPLACE ".+" "$<TARGET_FILE:\\0>\n")
list(JOIN shipped "" shipped)
file(GENERATE OUTPUT ${folder}/files.txt CONTENT "${shipped}")
file(GENERATE OUTPUT ${folder}/name.txt
  CONTENT "stepscope-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")

include(CMakePackageConfigHelpers)
write_basic_package_version_file(${folder}/stepscope-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
