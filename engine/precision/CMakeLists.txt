target_sources(stepscope_engine PRIVATE grad_scaler.cpp settings.cpp)
