#include <fmt/ranges.h>

#include "analyzer/units.h"
#include "cli/doctor/machine.h"
#include "outline/printable.h"

namespace stepscope::cli::doctor {
namespace {

std::string row(std::string_view label, std::string_view value) {
  return fmt::format("{:<20}{}\n", outline::printable(label), outline::printable(value));
}

std::string describe(const Driver& driver) {
  std::vector<std::string> parts;
  if (!driver.version.empty()) parts.push_back(driver.version);
  if (driver.cuda_version > 0)
    parts.push_back("up to CUDA " + cuda_version_text(driver.cuda_version));
  if (!driver.problem.empty()) parts.push_back(driver.problem);
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string describe(const Gpu& gpu) {
  constexpr const char* fits[]{"", ", kernels are built for it",
                               ", the driver compiles the kernels for it",
                               ", no kernels of this build run on it"};
  return fmt::format("{}, sm_{}, {}{}", gpu.name, gpu.capability,
                     analyzer::format_bytes(gpu.memory_bytes), fits[static_cast<int>(gpu.fit)]);
}

std::string describe(const Feature& feature) {
  if (!feature.problem.empty()) return "no: " + feature.problem;
  if (feature.omissions.empty()) return "yes";
  return fmt::format("yes, but without {}", fmt::join(feature.omissions, "; and without "));
}

std::string rows_of(const Python& python) {
  if (python.version.empty()) return {};
  std::string text = '\n' + row("Python", python.version + ", " + python.executable);
  if (!python.torch_version.empty()) {
    const std::string& cuda = python.cuda_version;
    text += row("PyTorch",
                python.torch_version + (cuda.empty() ? ", without CUDA" : ", for CUDA " + cuda));
  }
  if (!python.bridge.empty()) {
    text += row("Bridge", python.bridge == "shipped"
                              ? "the one that is shipped for this release; it needs no compiler"
                              : "compiled at the first recording, since none that is shipped fits");
  }
  if (!python.compiler.empty()) text += row("Compiler", python.compiler);
  return text;
}

}  // namespace

std::string to_text(const Machine& machine) {
  std::string text;
  for (const Feature& feature : machine.features) text += row(feature.title, describe(feature));
  text += rows_of(machine.python);

  text += '\n' + row("Driver", describe(machine.driver));
  for (int index = 0; const Gpu& gpu : machine.driver.gpus) {
    text += row(fmt::format("GPU {}", index++), describe(gpu));
  }
  if (!machine.architectures.empty()) {
    text += row("Built for", fmt::format("sm_{}", fmt::join(machine.architectures, " sm_")));
  }
  for (const Library& library : machine.libraries) text += row(library.name, library.version);
  if (!machine.cupti_file.empty()) text += row("File of CUPTI", machine.cupti_file);

  text += '\n' + row("stepscope", STEPSCOPE_VERSION);
  for (const PlugIn& plug_in : machine.plug_ins) {
    text +=
        row("Library " + plug_in.name, plug_in.problem.empty() ? plug_in.path : plug_in.problem);
  }
  if (const auto free_bytes = machine.spool_free_bytes) {
    text += row("Spools", fmt::format("{}, {} free", machine.spool_folder,
                                      analyzer::format_bytes(*free_bytes)));
  }
  if (!machine.clock.empty()) text += row("Clock", machine.clock);
  return text;
}

}  // namespace stepscope::cli::doctor
