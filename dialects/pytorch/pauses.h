// The names by which PyTorch, its trainers and our own hooks show that a job is not training.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace stepscope::inline dialects::pytorch {

// A collection, a checkpoint, an evaluation or none, for a Python frame, a range or an operator.
// The name of an evaluation is only a hint: the span must also hold no training.
trace::Role pause_named(std::string_view name, trace::Kind kind);
// Whether it is the frame that pickles a tensor, whose save is no checkpoint.
bool pickles_tensor(std::string_view frame);

// These take the name of a pause.
enum class Trainer : std::uint8_t { none, transformers, lightning };
Trainer trainer_behind(std::string_view pause);
bool is_explicit_collection(std::string_view pause);
bool is_background_save(std::string_view pause);

// These take a frame's file and function.
// Whether it imports a module, starts a device or waits for the other ranks to start.
bool starts_library(std::string_view file, std::string_view function);
// For a frame of our own: whether it builds the bridge and installs the hooks.
constexpr bool starts_recording(std::string_view function) { return function == "_record_pytorch"; }

constexpr std::string_view launch_blocking_variable = "CUDA_LAUNCH_BLOCKING";

// The operators with which anomaly mode checks each gradient. The first begins a check.
bool is_nan_test(std::string_view name);
bool reads_nan_test(std::string_view name);

}  // namespace stepscope::inline dialects::pytorch
