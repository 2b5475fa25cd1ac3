// The files that an export writes. They take their places together, once every input has been read.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/output_file.h"
#include "exporters/formats/output.h"

namespace stepscope::cli {

class ExportTargets {
 public:
  // `pattern` may have %r for the rank. Every method throws Error.
  ExportTargets(std::string pattern, const std::vector<std::string>& inputs, bool replaces_traces);

  bool is_by_rank() const;
  // What goes there cannot be taken back.
  bool is_stream() const;
  std::string name_for(std::int64_t rank) const;

  // Replaces what was written to that name before.
  void write(const std::string& name, const std::function<void(exporters::Output&)>& make);
  void commit();

 private:
  void check(const std::string& name) const;

  std::string pattern_;
  bool replaces_traces_;
  // By device and inode, so that thousands of targets are not each held against thousands of them.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> inputs_;
  std::map<std::string, OutputFile> unfinished_;
};

}  // namespace stepscope::cli
