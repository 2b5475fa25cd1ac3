# Nothing is compiled here: the bridge is built against the user's PyTorch, when that is first
# recorded. `stepscope record` finds all that this takes in lib/stepscope.
set(destination ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stepscope)
file(GLOB_RECURSE python RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py py.typed)
file(GLOB bridge RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS bridge/*.cpp bridge/*.h)

foreach(file IN LISTS python)
  list(APPEND sources ${file})
  list(APPEND copies ${destination}/python/${file})
endforeach()
foreach(file IN LISTS bridge)
  list(APPEND sources ${file})
  list(APPEND copies ${destination}/${file})
endforeach()
foreach(header collectives.h probe.h tally.h)
  list(APPEND sources ../probe/include/stepscope/${header})
  list(APPEND copies ${destination}/bridge/stepscope/${header})
endforeach()
foreach(header python_code.h python_layout.h)
  list(APPEND sources ../sampler/${header})
  list(APPEND copies ${destination}/bridge/collector/sampler/${header})
endforeach()

# Files that have left the source would still be imported or compiled.
file(GLOB_RECURSE stale ${destination}/python/* ${destination}/bridge/*)
list(REMOVE_ITEM stale ${copies})
if(stale)
  file(REMOVE ${stale})
endif()

foreach(source copy IN ZIP_LISTS sources copies)
  add_custom_command(OUTPUT ${copy} DEPENDS ${source} COMMENT "Copying ${source}"
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy})
endforeach()
add_custom_target(stepscope_pytorch ALL DEPENDS ${copies} stepscope::probe)
add_dependencies(programs stepscope_pytorch)
