#include "cli/doctor/machine.h"
#include "exporters/json/document.h"

namespace stepscope::cli::doctor {
namespace {

using exporters::Json;
using exporters::or_null;

Json describe(const Gpu& gpu) {
  constexpr const char* fits[]{"", "built", "compiled", "none"};
  return {{"name", gpu.name},
          {"capability", gpu.capability},
          {"memory_bytes", gpu.memory_bytes},
          {"fit", or_null(fits[static_cast<int>(gpu.fit)])}};
}

Json by_name(const auto& rows, auto convert) {
  Json object = Json::object();
  for (const auto& row : rows) object[row.name] = convert(row);
  return object;
}

}  // namespace

std::string to_json(const Machine& machine) {
  const auto feature = [](const Feature& row) -> Json {
    return {{"available", row.problem.empty()}, {"problem", or_null(row.problem)}};
  };
  const auto plug_in = [](const PlugIn& row) -> Json {
    return {{"path", or_null(row.path)}, {"problem", or_null(row.problem)}};
  };
  const Python& python = machine.python;
  const Driver& driver = machine.driver;
  const Json document{
      {"schema", 1},
      {"version", STEPSCOPE_VERSION},
      {"features", by_name(machine.features, feature)},
      {"python",
       {{"executable", or_null(python.executable)},
        {"version", or_null(python.version)},
        {"torch_version", or_null(python.torch_version)},
        {"cuda_version", or_null(python.cuda_version)},
        {"bridge", or_null(python.bridge)},
        {"compiler", or_null(python.compiler)},
        {"omissions", python.omissions}}},
      {"cupti_file", or_null(machine.cupti_file)},
      {"driver",
       {{"version", or_null(driver.version)},
        {"cuda_version", or_null(cuda_version_text(driver.cuda_version))},
        {"problem", or_null(driver.problem)}}},
      {"gpus", exporters::array_of(driver.gpus, describe)},
      {"architectures", machine.architectures},
      {"libraries", by_name(machine.libraries, [](const Library& row) { return row.version; })},
      {"plug_ins", by_name(machine.plug_ins, plug_in)},
      {"spool",
       {{"folder", or_null(machine.spool_folder)},
        {"free_bytes", or_null(machine.spool_free_bytes)}}},
      {"clock", or_null(machine.clock)}};
  return exporters::serialize(document, 2) + '\n';
}

}  // namespace stepscope::cli::doctor
