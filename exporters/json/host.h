#pragma once

#include "analyzer/metrics/host/host_figures.h"
#include "exporters/json/document.h"

namespace stepscope::exporters {

Json wall_time_json(const std::optional<analyzer::WallTime>& time);
Json python_json(const analyzer::PythonTime& python);
Json machine_figure_json(const analyzer::MachineFigure& figure);
Json setting_json(const analyzer::Setting& setting);

}  // namespace stepscope::exporters
