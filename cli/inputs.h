// What the commands that read traces share: the INPUT argument, and a job that talks to the
// terminal.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "inputs/job.h"

namespace stepscope::cli {

class Inputs {
 public:
  Inputs() = default;
  explicit Inputs(std::string path) : paths_{std::move(path)} {}

  void declare(Arguments& arguments);
  void declare_step_range(Arguments& arguments);
  // For a command that takes more than inputs as its positional arguments.
  void set_paths(std::vector<std::string> paths) { paths_ = std::move(paths); }

  // Shows progress while `use` reads the job, and then tells what was skipped or read besides.
  void open(const std::function<void(const inputs::Job&)>& use) const;
  // For questions that read no events.
  inputs::Job job() const { return inputs::Job{{paths_.begin(), paths_.end()}}; }

  // Throws if writing to `output` would replace an input.
  void protect_from(const std::filesystem::path& output) const;

  bool has_step_range() const { return step_range_.has_value(); }
  std::string title() const { return job().title(); }
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
  std::optional<std::string> step_range_;
};

}  // namespace stepscope::cli
