stepscope_library(exporters
  SOURCES
    ci/json.cpp
    ci/junit.cpp
    ci/sarif.cpp
    formats/chrome/descriptions.cpp
    formats/chrome/event_list.cpp
    formats/chrome/header.cpp
    formats/chrome/memory.cpp
    formats/chrome/readings.cpp
    formats/chrome/trace.cpp
    formats/chrome/tracks.cpp
    formats/event_csv.cpp
    formats/folded.cpp
    formats/memory_levels.cpp
    formats/memory_page.cpp
    formats/memory_timeline.cpp
    formats/output.cpp
    formats/pieces/detail_file.cpp
    formats/pieces/gpu_queue.cpp
    formats/pieces/long_model.cpp
    formats/pieces/rank_pieces.cpp
    formats/size.cpp
    html/chart_data.cpp
    html/colors.cpp
    html/page.cpp
    json/communication.cpp
    json/crash.cpp
    json/explained_steps.cpp
    json/gpu.cpp
    json/hang.cpp
    json/host.cpp
    json/memory.cpp
    json/owners.cpp
    json/processes.cpp
    json/report_reader.cpp
    json/report_writer.cpp
    json/steps.cpp
    markdown.cpp
    markup.cpp
    query_output.cpp
    text.cpp
  PUBLIC stepscope::compare
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json simdjson::simdjson stepscope_external::isal)
stepscope_embed(stepscope_exporters
  html/canvas.js html/charts.js html/flames.js html/machine.js html/page.css html/page.js
  html/roofline.js html/timeline.js)
