// Tells before an export is written whether it will be too large for the program that shows it.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "exporters/formats/pieces/detail_file.h"
#include "trace/model/model.h"

namespace stepscope::exporters {

// What is to go into one file.
struct FileContents {
  const trace::Catalog& catalog;
  std::span<const trace::RankEvents* const> ranks;  // At least one.
  const DetailFile* detail = nullptr;               // Null if the ranks are whole.
  trace::StepRange steps;
};

// A warning with the ways out, in words that follow the file's name. Nothing if the file fits.
std::optional<std::string> check_chrome_size(const FileContents& file);
std::optional<std::string> check_csv_size(const FileContents& file);

}  // namespace stepscope::exporters
