// Which of a folder's files are left from runs before the latest.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "importers/formats.h"

namespace stepscope::inputs {

struct FolderSurvey {
  std::set<std::filesystem::path> earlier;
  // Those that it took, so that no file is opened twice for one.
  std::map<std::filesystem::path, importers::Glance> glances;
};

FolderSurvey survey_runs(const std::set<std::filesystem::path>& files);

}  // namespace stepscope::inputs
