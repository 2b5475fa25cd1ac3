// The user's Python, which stepscope/_diagnosis.py examines from inside.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <system_error>

#include "cli/doctor/inquiry.h"
#include "cli/doctor/machine.h"
#include "collector/recorder/launch/injection.h"
#include "collector/recorder/launch/plug_ins.h"

namespace stepscope::cli::doctor {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

// Folder by folder, so that an active environment wins whichever of the names it has.
std::string find_on_path(std::initializer_list<std::string> names) {
  const char* path = std::getenv("PATH");
  std::istringstream folders{path != nullptr ? path : ""};
  for (std::string folder; std::getline(folders, folder, ':');) {
    for (const std::string& name : names) {
      if (fs::path file = fs::path{folder} / name; is_program(file)) return file;
    }
  }
  return {};
}

// As `record` would start it, but with nothing to record into.
[[noreturn]] void become_diagnosis(const std::string& python, std::string path_variable) {
  const fs::path script = recorder::plug_in_folder() / "stepscope/python/stepscope/_diagnosis.py";
  putenv(path_variable.data());
  execl(python.c_str(), python.c_str(), script.c_str(), nullptr);
  throw std::system_error{errno, std::generic_category(), python + " does not start"};
}

// In the plug-in's order: one that is loaded, then the user's choice. Empty leaves it to search.
std::string cupti_of(const Answer& answer) {
  if (std::string loaded = answer.text("loaded cupti"); !loaded.empty()) return loaded;
  const char* chosen = std::getenv(cupti_variable);
  return chosen != nullptr && *chosen != '\0' ? "" : answer.text("wheel's cupti");
}

}  // namespace

std::string find_python(const std::optional<std::string>& named) {
  if (!named) return find_on_path({"python3", "python"});
  std::string found = named->find('/') == std::string::npos ? find_on_path({*named}) : *named;
  if (!is_program(found)) throw std::invalid_argument{"--python: no program is named " + *named};
  return found;
}

Python examine_python(const std::string& program, std::chrono::seconds timeout) {
  const auto path_variable = recorder::python_path_variable();
  if (!path_variable) {
    return {.problem =
                "the folder stepscope/python is not in " + recorder::plug_in_folder().string()};
  }
  if (program.empty()) return {.problem = "there is no Python on PATH; --python names one"};

  const Answer answer =
      inquire(program, timeout, [&](const Tell&) { become_diagnosis(program, *path_variable); });
  Python python{.executable = answer.text("executable"),
                .version = answer.text("version"),
                .torch_version = answer.text("torch"),
                .cuda_version = answer.text("cuda"),
                .cupti = cupti_of(answer),
                .bridge = answer.text("bridge"),
                .compiler = answer.text("compiler"),
                .problem = answer.problem,
                .bridge_problem = answer.text("bridge problem")};
  for (const auto& [name, value] : answer.facts) {
    if (name == "omission") python.omissions.push_back(value);
  }
  return python;
}

}  // namespace stepscope::cli::doctor
