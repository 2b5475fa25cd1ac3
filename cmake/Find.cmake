# Ways to find a dependency. Each adds what it cannot find to the list stepscope_missing.

set(stepscope_missing "")
# Other packages' searches ask for this flag. Without it here, the second configuration of a folder
# would compile with other options than the first, and build everything again.
set(THREADS_PREFER_PTHREAD_FLAG ON)

macro(stepscope_find package conda_name)
  find_package(${package} ${ARGN} QUIET)
  if(NOT ${package}_FOUND)
    list(APPEND stepscope_missing "${package} (conda-forge: ${conda_name})")
  endif()
endmacro()

# For libraries that ship no CMake package. Defines stepscope_external::NAME.
macro(stepscope_find_library name conda_name header)
  find_path(STEPSCOPE_${name}_INCLUDE_DIR ${header})
  find_library(STEPSCOPE_${name}_LIBRARY ${name})
  if(STEPSCOPE_${name}_INCLUDE_DIR AND STEPSCOPE_${name}_LIBRARY)
    add_library(stepscope_external::${name} UNKNOWN IMPORTED)
    set_target_properties(stepscope_external::${name} PROPERTIES
      IMPORTED_LOCATION ${STEPSCOPE_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${STEPSCOPE_${name}_INCLUDE_DIR})
  else()
    list(APPEND stepscope_missing "${name} (conda-forge: ${conda_name})")
  endif()
endmacro()

macro(stepscope_find_font use conda_name file)
  find_file(STEPSCOPE_${use}_FONT ${file}
    PATH_SUFFIXES fonts share/fonts/truetype/dejavu share/fonts/truetype/ibm-plex)
  if(NOT STEPSCOPE_${use}_FONT)
    list(APPEND stepscope_missing "${file} (conda-forge: ${conda_name})")
  endif()
endmacro()
