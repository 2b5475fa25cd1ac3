stepscope_library(exporters
  SOURCES
    ci/json.cpp
    ci/junit.cpp
    ci/sarif.cpp
    html/chart_data.cpp
    html/colors.cpp
    html/page.cpp
    json.cpp
    json/communication.cpp
    json/explained_steps.cpp
    json/gpu.cpp
    json/memory.cpp
    json/owners.cpp
    json/processes.cpp
    markdown.cpp
    query_output.cpp
    text.cpp
  PUBLIC stepscope::compare
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
stepscope_embed(stepscope_exporters
  html/canvas.js html/charts.js html/page.css html/page.js html/roofline.js html/timeline.js)
