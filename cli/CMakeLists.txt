stepscope_program(stepscope
  SOURCES
    analysis.cpp
    budget.cpp
    budget_file.cpp
    capture.cpp
    check.cpp
    commands.cpp
    completions.cpp
    completions/bash.cpp
    completions/fish.cpp
    completions/grammar.cpp
    completions/zsh.cpp
    console.cpp
    diff.cpp
    doctor.cpp
    doctor/driver.cpp
    doctor/inquiry.cpp
    doctor/json.cpp
    doctor/machine.cpp
    doctor/python.cpp
    doctor/readers.cpp
    doctor/text.cpp
    export.cpp
    export/targets.cpp
    import.cpp
    inputs.cpp
    live_screen.cpp
    main.cpp
    outputs.cpp
    quantities.cpp
    record.cpp
    record/arguments.cpp
    record/block.cpp
    record/tell_hang.cpp
    record/tell_verdict.cpp
    report.cpp
    sql.cpp
    view.cpp
    watch.cpp
  LIBRARIES
    CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
    ${CMAKE_DL_LIBS}
    stepscope::inputs)
target_compile_definitions(stepscope PRIVATE STEPSCOPE_VERSION="${PROJECT_VERSION}")

# What `record` gives to a job. Nothing links these, and without them it records next to nothing.
foreach(part pytorch nvtx cupti)
  if(TARGET stepscope_${part})
    add_dependencies(stepscope stepscope_${part})
  endif()
endforeach()
