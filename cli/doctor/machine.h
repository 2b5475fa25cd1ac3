// What `stepscope doctor` finds out. An empty text is unknown, and an empty problem is none.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stepscope::cli::doctor {

constexpr const char* cupti_variable = "STEPSCOPE_CUPTI_LIBRARY";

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

// The Python that the answers about PyTorch and CUPTI are for.
struct Python {
  std::string executable;
  std::string version;
  std::string torch_version;
  std::string cuda_version;  // That its PyTorch is built for.
  std::string cupti;         // The file that a recording of it would use, if it brings one.
  std::string bridge;        // "shipped" or "compiled", if a recording would have one.
  std::string compiler;
  std::string problem;  // Why nothing of PyTorch can be recorded.
  std::string bridge_problem;
  std::vector<std::string> omissions;  // What the bridge would not record, and why.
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
  std::vector<std::string> omissions;
};

struct Machine {
  std::vector<Feature> features;
  Python python;
  Driver driver;
  std::string cupti_file;
  std::vector<std::int64_t> architectures;
  std::vector<Library> libraries;
  std::vector<PlugIn> plug_ins;
  std::string spool_folder;
  std::optional<std::int64_t> spool_free_bytes;
  std::string clock;
};

// Whatever is not our own code is asked in a child process, which is given `timeout` to answer.
Machine examine(const std::string& python, std::chrono::seconds timeout);
Driver examine_driver(std::chrono::seconds timeout);
Python examine_python(const std::string& program, std::chrono::seconds timeout);
// Why these cannot be read, or nothing.
std::string check_stacks(const Python& python, std::chrono::seconds timeout);
std::string check_gpu_health(const Driver& driver, std::chrono::seconds timeout);

// The one that is named, which must exist, or else the first on PATH. Empty if there is none.
std::string find_python(const std::optional<std::string>& named);

// 13010 is "13.1".
std::string cuda_version_text(std::int64_t version);

std::string to_text(const Machine& machine);
std::string to_json(const Machine& machine);

}  // namespace stepscope::cli::doctor
