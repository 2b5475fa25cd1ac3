// For those who read a job again and again while it is recorded: the viewer and `watch`.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "trace/model/events.h"

namespace stepscope::inputs {

// It changes with any of the files that the inputs stand for.
std::size_t version_of(std::span<const std::filesystem::path> inputs);

// A reader reads for no more than a quarter of the time. The job may need the processors, and
// without a write-ahead log its recorders commit only between readings.
std::chrono::steady_clock::duration rest_after(std::chrono::steady_clock::duration reading);

// The files that the inputs stand for now. Throws Error.
std::vector<std::filesystem::path> files_of(std::span<const std::filesystem::path> inputs);

// All steps while those files are quick to read, and then as many of the latest as are.
trace::StepRange steps_worth_reading(std::span<const std::filesystem::path> files);

}  // namespace stepscope::inputs
