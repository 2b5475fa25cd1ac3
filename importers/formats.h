// Picks the importer for a file by its content.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "importers/input_stream.h"
#include "trace/model/sink.h"

namespace stepscope::importers {

// What a file is to its job.
enum class Part : std::uint8_t {
  trace,      // It sets the ranks and the time axis.
  companion,  // A memory or compile record, which joins a trace where there is one.
};

// Throws Error, and ForeignFile before the sink is touched.
Part import_file(const std::filesystem::path& path, trace::Sink& sink, const Progress& progress);
// The same, for a stream of which only the head has been looked at.
Part import_stream(std::unique_ptr<InputStream> input, trace::Sink& sink, const Progress& progress);

// What the beginning of a file tells.
struct Glance {
  std::optional<std::string> foreign;  // What it looks like, if that is none of our formats.
  bool is_lost = false;                // It is foreign only in that too little of it is left.
  Part part = Part::trace;
  bool is_ours = false;
  std::set<std::int64_t> ranks;        // Those that it names there.
  std::vector<trace::Source> sources;  // Of one of our own traces.
};

// Not for a pipe. It leaves errors for import_file to tell.
Glance glance_at(const std::filesystem::path& path);

bool is_database(std::string_view head);

}  // namespace stepscope::importers
