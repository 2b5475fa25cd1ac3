// What `stepscope doctor` finds out. An empty text is unknown, and an empty problem is none.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stepscope::cli::doctor {

// Whether the engine's kernels run on a GPU: as built, once the driver has compiled them, or not.
enum class Fit { unknown, built, compiled, none };

struct Gpu {
  std::string name;
  std::int64_t capability = 0;  // 80 for 8.0.
  std::int64_t memory_bytes = 0;
  Fit fit = Fit::unknown;
};

struct Driver {
  std::string version;
  std::int64_t cuda_version = 0;  // The newest that it supports: 13000 for 13.0.
  std::vector<Gpu> gpus;
  std::string problem;
  bool is_broken = false;  // It crashed or hung.
};

struct Library {
  std::string name;
  std::string version;
};

struct PlugIn {
  std::string name;
  std::string path;
  std::string problem;
};

struct Feature {
  std::string name;
  std::string title;
  std::string problem;
};

struct Machine {
  std::vector<Feature> features;
  Driver driver;
  std::vector<std::int64_t> architectures;
  std::vector<Library> libraries;
  std::vector<PlugIn> plug_ins;
  std::string spool_folder;
  std::optional<std::int64_t> spool_free_bytes;
  std::string clock;
};

// Whatever is not our own code is asked in a child process, which is given `timeout` to answer.
Machine examine(std::chrono::seconds timeout);
Driver examine_driver(std::chrono::seconds timeout);

// 13010 is "13.1".
std::string cuda_version_text(std::int64_t version);

std::string to_text(const Machine& machine);
std::string to_json(const Machine& machine);

}  // namespace stepscope::cli::doctor
