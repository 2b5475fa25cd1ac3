stepscope_test(viewer
  SOURCES document_test.cpp focus_test.cpp follower_test.cpp lane_test.cpp panels_test.cpp
    python_test.cpp series_test.cpp settings_test.cpp time_view_test.cpp
  LIBRARIES stepscope::viewer_panels)
stepscope_pytest(viewer_window .)
stepscope_executable(viewed_report FOLDER tests
  SOURCES viewed_report.cpp LIBRARIES stepscope::viewer_model)
