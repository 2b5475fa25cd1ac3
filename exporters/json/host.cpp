#include "exporters/json/host.h"

namespace stepscope::exporters {

Json wall_time_json(const std::optional<analyzer::WallTime>& time) {
  if (!time) return {};
  return {{"startup_ns", time->startup_ns},       {"training_ns", time->training_ns},
          {"evaluation_ns", time->evaluation_ns}, {"checkpoint_ns", time->checkpoint_ns},
          {"compile_ns", time->compile_ns},       {"other_ns", time->other_ns}};
}

Json python_json(const analyzer::PythonTime& python) {
  if (python.lines.empty()) return {};
  const auto line_json = [](const analyzer::PythonLine& line) {
    return Json{{"location", or_null(line.location)}, {"function", or_null(line.function)},
                {"callee", or_null(line.callee)},     {"is_users", line.is_users},
                {"total_ns", line.total_ns},          {"python_ns", line.python_ns}};
  };
  return {{"samples", python.samples > 0 ? Json(python.samples) : Json{}},
          {"lines", array_of(python.lines, line_json)}};
}

Json machine_figure_json(const analyzer::MachineFigure& figure) {
  return {{"name", figure.name},
          {"unit", figure.unit},
          {"device", or_null(figure.device)},
          {"per_step", figure.is_per_step},
          {"mean", figure.mean},
          {"lowest", figure.lowest},
          {"highest", figure.highest}};
}

Json setting_json(const analyzer::Setting& setting) {
  return {
      {"name", setting.name}, {"value", setting.value}, {"location", or_null(setting.location)}};
}

}  // namespace stepscope::exporters
