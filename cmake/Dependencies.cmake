# Finds every library, then names all that are missing in one message.

set(stepscope_missing "")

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

stepscope_find(Threads "part of the C library")
stepscope_find(CLI11 cli11 CONFIG)
stepscope_find(fmt fmt CONFIG)
stepscope_find(nlohmann_json nlohmann_json CONFIG)
stepscope_find(simdjson simdjson CONFIG)
stepscope_find(tomlplusplus tomlplusplus CONFIG)
stepscope_find_library(isal isa-l isa-l/igzip_lib.h)
stepscope_find_library(sqlite3 libsqlite sqlite3.h)

if(NOT STEPSCOPE_FUZZ)
  stepscope_find(OpenMP libgomp COMPONENTS CXX)
  stepscope_find(MPI openmpi COMPONENTS C)
  stepscope_find(dnnl onednn CONFIG)
  stepscope_find(hwy libhwy CONFIG)
endif()

if(STEPSCOPE_BUILD_VIEWER)
  stepscope_find(glfw3 glfw 3.4 CONFIG)
  # ImGui's own package asks for the development files of every back end.
  stepscope_find_library(imgui imgui imgui_impl_glfw.h)
  stepscope_find_library(implot implot implot.h)
  stepscope_find_library(png libpng png.h)
  find_path(STEPSCOPE_GL_INCLUDE_DIR GL/glcorearb.h)
  if(NOT STEPSCOPE_GL_INCLUDE_DIR)
    list(APPEND stepscope_missing "OpenGL's headers (conda-forge: libgl-devel)")
  endif()
  stepscope_find_font(REGULAR font-ttf-ibm-plex-sans IBMPlexSans-Regular.ttf)
  stepscope_find_font(BOLD font-ttf-ibm-plex-sans IBMPlexSans-SemiBold.ttf)
  stepscope_find_font(FALLBACK font-ttf-dejavu-sans-mono DejaVuSans.ttf)
endif()

if(STEPSCOPE_BUILD_TESTS)
  stepscope_find(GTest gtest CONFIG)
  stepscope_find(Tracy tracy-profiler-client CONFIG)
  stepscope_find(Python3 python COMPONENTS Interpreter)
endif()

if(stepscope_missing)
  list(JOIN stepscope_missing "\n  " stepscope_missing)
  message(FATAL_ERROR
    "stepscope needs these, and they were not found:\n  ${stepscope_missing}\n"
    "Install them and set CMAKE_PREFIX_PATH, or run ./dev build, which installs them for you.")
endif()
