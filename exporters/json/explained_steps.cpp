#include "exporters/json/explained_steps.h"

namespace stepscope::exporters {
namespace {

Json pair_json(const analyzer::Compared<std::int64_t>& amount) {
  return {{"step", amount.here}, {"median", amount.usual}};
}

Json pair_json(const std::optional<analyzer::Compared<std::int64_t>>& amount) {
  return amount ? pair_json(*amount) : Json{};
}

Json difference_json(const analyzer::Difference& difference) {
  const auto& [shapes, usual_shapes] = difference.shapes;
  return {{"in", trace::name_of(difference.in)},
          {"name", difference.name},
          {"location", or_null(difference.location)},
          {"time_ns", pair_json(difference.ns)},
          {"count", pair_json(difference.count)},
          {"shapes", shapes.empty() ? Json{} : Json{{"step", shapes}, {"median", usual_shapes}}}};
}

Json parts_json(const analyzer::StepComparison& step) {
  Json parts = Json::object();
  for (const analyzer::Part part : analyzer::all_parts) {
    parts[std::string{trace::name_of(part)} + "_ns"] =
        pair_json(analyzer::Compared<std::int64_t>{step.parts.here[part], step.parts.usual[part]});
  }
  return parts;
}

}  // namespace

Json explained_step_json(const analyzer::StepComparison& step) {
  return {{"number", step.number.here},
          {"median_number", step.number.usual},
          {"duration_ns", pair_json(step.duration_ns)},
          {"parts", step.has_detail ? parts_json(step) : Json{}},
          {"differences", array_of(step.differences, difference_json)},
          {"allocations", pair_json(step.allocations)},
          {"allocated_bytes", pair_json(step.allocated_bytes)}};
}

}  // namespace stepscope::exporters
