#include "exporters/json/owners.h"

namespace stepscope::exporters {
namespace {

Json time_json(const analyzer::TimeByOwner& owners, const analyzer::WorkTime& time) {
  return {{"host_ns", time.host_ns}, {"gpu_ns", owners.has_gpu ? Json(time.gpu_ns) : Json{}}};
}

}  // namespace

Json phases_json(const analyzer::TimeByOwner& owners) {
  if (!owners.has_host) return {};
  Json phases = Json::object();
  for (std::size_t at = 0; at < owners.phases.size(); ++at) {
    phases[trace::name_of(static_cast<analyzer::Phase>(at))] =
        owners.is_unmarked.at(at) ? Json{{"host_ns", nullptr}, {"gpu_ns", nullptr}}
                                  : time_json(owners, owners.phases.at(at));
  }
  return phases;
}

Json modules_json(const analyzer::TimeByOwner& owners) {
  return array_of(owners.modules, [&](const analyzer::ModuleTime& module) {
    return Json{{"path", module.path},
                {"parent", or_null(module.parent)},
                {"type", or_null(module.type)},
                {"own", time_json(owners, module.own)},
                {"total", time_json(owners, module.total)},
                {"backward", time_json(owners, module.backward)}};
  });
}

Json lines_json(const analyzer::TimeByOwner& owners) {
  return array_of(owners.lines, [&](const analyzer::LineTime& line) {
    return Json{{"file", line.file},
                {"line", line.line},
                {"function", or_null(line.function)},
                {"own", time_json(owners, line.own)}};
  });
}

}  // namespace stepscope::exporters
