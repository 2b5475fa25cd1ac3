// The dumps of PyTorch's flight recorder, as pickles and as JSON.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "importers/input_stream.h"
#include "trace/model/sink.h"

namespace stepscope::importers {

bool is_flight_record(std::string_view head);

// PyTorch writes a dump to a name of the user's choice with the rank at its end.
std::optional<std::int64_t> rank_of_flight_record(const std::filesystem::path& path);

// Adds one source with a standstill, and no events. Throws ForeignFile, and Error past a limit.
void import_flight_record(InputStream& input, trace::Sink& sink);

}  // namespace stepscope::importers
