cmake_minimum_required(VERSION 3.25)
project(outside CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(stepscope GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(stepscope)
else()
  find_package(stepscope 0.1 REQUIRED)
endif()

add_custom_target(programs) # A name that stepscope's own build uses too.
foreach(library IN LISTS LIBRARIES)
  add_executable(${library}_user ${library}_user.cpp)
  target_link_libraries(${library}_user PRIVATE stepscope::${library})
endforeach()
