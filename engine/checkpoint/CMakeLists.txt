target_sources(stepscope_engine PRIVATE files.cpp header.cpp safetensors.cpp training_state.cpp)
target_link_libraries(stepscope_engine PRIVATE nlohmann_json::nlohmann_json)
