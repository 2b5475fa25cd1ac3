# What tools/package.py takes from the build. It is no install() rule, because CMake would then pad
# the built programs' run paths with empty entries, which stand for the working folder.

get_property(shipped GLOBAL PROPERTY STEPSCOPE_SHIPPED)
foreach(library probe mpi trace recorder_core recorder engine distributed)
  list(APPEND shipped stepscope_${library})
endforeach()
add_custom_target(packed_files)
add_dependencies(packed_files programs ${shipped})

set(folder ${PROJECT_BINARY_DIR}/packing)
function(stepscope_list_files name)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_FILE:\\0>\n" OUTPUT_VARIABLE lines)
  list(JOIN lines "" lines)
  file(GENERATE OUTPUT ${folder}/${name} CONTENT "${lines}")
endfunction()
stepscope_list_files(files.txt ${shipped})

# The wheel has what records and reports, and nothing of the engine.
list(FILTER shipped INCLUDE REGEX "^stepscope(_probe|_nvtx|_cupti)?$")
stepscope_list_files(wheel-files.txt ${shipped})
add_executable(wheel_launcher ${PROJECT_SOURCE_DIR}/tools/packing/launcher.c)
stepscope_target_defaults(wheel_launcher)
set_target_properties(wheel_launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
add_custom_target(wheel_files)
add_dependencies(wheel_files wheel_launcher stepscope)

file(GENERATE OUTPUT ${folder}/version.txt CONTENT ${PROJECT_VERSION})
file(GENERATE OUTPUT ${folder}/name.txt
  CONTENT "stepscope-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")

include(CMakePackageConfigHelpers)
write_basic_package_version_file(${folder}/stepscope-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
