stepscope_library(viewer_model
  SOURCES
    model/call_tree.cpp
    model/compile_log.cpp
    model/document.cpp
    model/focus.cpp
    model/follower.cpp
    model/job_words.cpp
    model/large_job.cpp
    model/live_memory.cpp
    model/loading.cpp
    model/python/python_flame.cpp
    model/python/source_file.cpp
    model/rank_grid.cpp
    model/settings.cpp
    model/table_view.cpp
    model/time_view.cpp
    model/timeline/details.cpp
    model/timeline/evidence.cpp
    model/timeline/flows.cpp
    model/timeline/highlight.cpp
    model/timeline/lane.cpp
    model/timeline/memory_curve.cpp
    model/timeline/range_statistics.cpp
    model/timeline/search.cpp
    model/timeline/series.cpp
    model/timeline/track_layout.cpp
    model/timeline/tracks.cpp
  PUBLIC stepscope::inputs Threads::Threads
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

stepscope_library(viewer_panels
  SOURCES
    panels/app.cpp
    panels/compare.cpp
    panels/compiles.cpp
    panels/drawing/data_table.cpp
    panels/drawing/flame_graph.cpp
    panels/drawing/fonts.cpp
    panels/drawing/gui.cpp
    panels/drawing/heat_map.cpp
    panels/drawing/plots.cpp
    panels/drawing/roofline_plot.cpp
    panels/drawing/step_chart.cpp
    panels/drawing/theme.cpp
    panels/drawing/time_axis.cpp
    panels/drawing/widgets.cpp
    panels/file_picker.cpp
    panels/frame_start.cpp
    panels/help.cpp
    panels/memory.cpp
    panels/operators.cpp
    panels/overview.cpp
    panels/python/python.cpp
    panels/python/source_view.cpp
    panels/ranks.cpp
    panels/timeline/canvas.cpp
    panels/timeline/frame.cpp
    panels/timeline/inspector.cpp
    panels/timeline/lanes.cpp
    panels/timeline/overlays.cpp
    panels/timeline/pointer.cpp
    panels/timeline/timeline.cpp
    panels/workspace.cpp
  PUBLIC stepscope::viewer_model stepscope_external::imgui stepscope_external::implot
  PRIVATE fmt::fmt)
target_compile_definitions(stepscope_viewer_panels PUBLIC IMGUI_DEFINE_MATH_OPERATORS)
foreach(font REGULAR BOLD FALLBACK)
  set_property(SOURCE panels/drawing/fonts.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS STEPSCOPE_${font}_FONT="${STEPSCOPE_${font}_FONT}")
endforeach()

stepscope_program(stepscope-viewer
  SOURCES main.cpp screenshot.cpp window.cpp
  LIBRARIES stepscope::viewer_panels glfw stepscope_external::png)
target_include_directories(stepscope-viewer SYSTEM PRIVATE ${STEPSCOPE_GL_INCLUDE_DIR})
# OpenGL's functions come from the context, so that the program links none.
target_compile_definitions(stepscope-viewer PRIVATE GLFW_INCLUDE_NONE GL_GLEXT_PROTOTYPES)
