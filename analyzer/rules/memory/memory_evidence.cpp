#include "analyzer/rules/memory/memory_evidence.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

std::tuple<bool, bool, std::int64_t> weight_of(const Verdict& verdict) {
  if (const auto* diagnosis = std::get_if<Diagnosis>(&verdict))
    return {true, diagnosis->finding.stops_the_job, diagnosis->finding.saving_bytes.value_or(0)};
  return {false, false, std::holds_alternative<NotChecked>(verdict)};
}

}  // namespace

Verdict judge_each_device(const Subject& subject,
                          Verdict (*judge_device)(const Subject&, const MemoryUse&)) {
  std::vector<Place> places;
  Verdict worst = Clean{};
  for (const MemoryUse& use : subject.figures.memory) {
    Verdict verdict = judge_device(subject, use);
    if (const auto* diagnosis = std::get_if<Diagnosis>(&verdict)) {
      const Finding& finding = diagnosis->finding;
      if (finding.places.empty()) places.push_back({finding.location});
      places.insert(places.end(), finding.places.begin(), finding.places.end());
    }
    if (weight_of(verdict) > weight_of(worst)) worst = std::move(verdict);
  }
  if (auto* diagnosis = std::get_if<Diagnosis>(&worst))
    diagnosis->finding.places = std::move(places);
  return worst;
}

bool keeps_rising(std::vector<std::int64_t> floor, const Distance& distance) {
  for (std::size_t at = floor.size() - 1; at > 0; --at)
    floor[at - 1] = std::min(floor[at - 1], floor[at]);

  const std::size_t last = floor.size() - 1;
  std::size_t last_rise = 0;
  std::size_t longest_pause = 0;
  for (std::size_t at = 1; at <= last; ++at) {
    if (floor[at] == floor[at - 1]) continue;
    longest_pause = std::max(longest_pause, at - last_rise);
    last_rise = at;
  }
  const auto slope_of_third = [&](std::size_t third) {
    const std::size_t from = last * third / 3;
    const std::size_t to = last * (third + 1) / 3;
    return share_of(floor[to] - floor[from], distance(from, to));
  };
  const double earlier_slope = std::min(slope_of_third(0), slope_of_third(1));
  return earlier_slope > 0 && 2 * slope_of_third(2) > earlier_slope &&
         last - last_rise < 2 * longest_pause;
}

std::string device_name(const MemoryUse& use) {
  return use.device.empty() ? "the device" : use.device;
}

std::string location_of(const Holding& holding) {
  if (!holding.location.empty() || holding.module.empty()) return holding.location;
  return "module " + holding.module;
}

std::string made_by(const Holding& holding) {
  return (holding.op.empty() ? "" : " by " + holding.op) +
         (holding.module.empty() ? "" : " in module " + holding.module);
}

}  // namespace stepscope::analyzer
