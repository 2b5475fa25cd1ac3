// Which files and spools the paths on a command line stand for.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "collector/recorder/files/leftovers.h"
#include "importers/formats.h"
#include "importers/input_stream.h"

namespace stepscope::inputs {

struct ListedFile {
  std::filesystem::path path;
  std::set<std::filesystem::path> folders;  // The inputs that hold it.
  bool is_named = false;                    // If not, it is skipped unless it is a trace.
  // A pipe whose head has been looked at, and which cannot be opened again.
  std::unique_ptr<importers::InputStream> opened;
  std::optional<importers::Glance> early_glance;  // If the listing needed one.
};

struct SkippedFile {
  std::filesystem::path path;
  std::string reason;
};

struct Listing {
  std::vector<ListedFile> files;
  std::vector<recorder::Leftover> leftovers;   // They go on where their traces end.
  std::vector<std::filesystem::path> folders;  // Those in which a file must prove to be a trace.
  std::vector<SkippedFile> skipped;
};

// A folder stands for the files in it, without those that `record` wrote for earlier jobs. A trace
// comes with the spools that its killed recorder has left and, if it is the only input, with the
// traces of the peers that were given the same name. What is named twice, by itself and
// through its folder, say, is listed once. Throws Error.
Listing list_inputs(std::span<const std::filesystem::path> inputs);

}  // namespace stepscope::inputs
