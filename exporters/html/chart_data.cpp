#include "exporters/html/chart_data.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>

#include "analyzer/metrics/host/stack_bars.h"
#include "exporters/json/document.h"
#include "outline/outline.h"
#include "outline/palette.h"
#include "outline/printable.h"

namespace stepscope::exporters {
namespace {

constexpr std::size_t longest_label = 300;
// More than a screen has pixels. Beyond that, a bar is the slowest of several steps.
constexpr std::size_t most_step_bars = 4000;

// The key of a bar's colour in timeline.js.
std::string_view family_of(const analyzer::Bar& bar) {
  if (bar.event_count > 1) return "short events";
  if (bar.kind == trace::Kind::frame && bar.role == trace::Role::none) {
    if (bar.state) return analyzer::words_for(*bar.state);
    return trace::name_of(bar.is_users ? outline::Family::users_code
                                       : outline::Family::library_code);
  }
  return trace::name_of(outline::family_of(bar.kind, bar.role));
}

Json timeline_json(const analyzer::Timeline& timeline) {
  // Bars refer to their text by index, since a few long names fill thousands of them.
  std::map<std::string, std::size_t> indices;
  Json texts = Json::array();
  const auto index_of = [&](std::string_view text) {
    const auto [entry, is_new] =
        indices.try_emplace(outline::shortened(text, longest_label), indices.size());
    if (is_new) texts.push_back(entry->first);
    return entry->second;
  };
  const auto bar_json = [&](const analyzer::Bar& bar) {
    const bool is_run = bar.event_count > 1;
    return Json::array(
        {bar.time.start_ns - timeline.time.start_ns, bar.time.duration_ns(), bar.depth,
         index_of(is_run ? std::to_string(bar.event_count) + " short events" : bar.name),
         index_of(is_run ? "" : bar.detail), index_of(family_of(bar))});
  };
  const Json lanes = array_of(timeline.lanes, [&](const analyzer::Lane& lane) {
    return Json{{"name", lane.name}, {"bars", array_of(lane.bars, bar_json)}};
  });
  return {{"duration", timeline.time.duration_ns()}, {"lanes", lanes}, {"texts", texts}};
}

Json memory_json(const analyzer::MemoryUse& use) {
  const auto sample_json = [](const analyzer::MemorySample& sample) {
    return Json::array(
        {sample.time_ns, sample.total_bytes, or_null(sample.reserved_bytes), sample.bytes});
  };
  return {
      {"categories", use.has_categories ? Json(trace::Spellings<trace::Category>::names) : Json{}},
      {"peak", sample_json(use.peak)},
      {"curve", array_of(use.curve, sample_json)}};
}

Json roofline_json(const analyzer::Roofline& roofline) {
  Json points = Json::array();
  for (const analyzer::Roofline::Point& point : roofline.points) {
    if (!point.is_plotted()) continue;
    points.push_back({{"name", outline::shortened(point.name, longest_label)},
                      {"shapes", outline::shortened(point.shapes, longest_label)},
                      {"role", trace::name_of(point.role)},
                      {"intensity", *point.flops / *point.bytes},
                      {"rate", *point.flops_per_s()},
                      {"share", or_null(point.share_of_limit)},
                      {"time", point.total_ns}});
  }
  const auto ceiling_json = [](const analyzer::Roofline::Ceiling& ceiling) {
    return Json{{"name", trace::name_of(ceiling.precision)}, {"rate", ceiling.flops_per_s}};
  };
  return {{"points", points},
          {"ceilings", array_of(roofline.ceilings, ceiling_json)},
          {"bandwidth", or_null(roofline.peak_bytes_per_s)}};
}

Json steps_json(const analyzer::RankReport& rank) {
  Json rows = Json::array();
  const std::size_t steps_per_bar = rank.steps.size() / (most_step_bars + 1) + 1;
  std::size_t warmup_bars = 0;
  for (std::size_t first = 0, end = 0; first < rank.steps.size(); first = end) {
    const bool is_warmup = first < rank.warmup_steps;
    warmup_bars += is_warmup;
    end = std::min(first + steps_per_bar, is_warmup ? rank.warmup_steps : rank.steps.size());
    const std::size_t at =
        std::ranges::max(std::views::iota(first, end), {},
                         [&](std::size_t each) { return rank.step_facts[each].cost_ns(); });
    const trace::Step& step = rank.steps[at];
    rows.push_back(
        {step.number, rank.step_facts[at].cost_ns(),
         step.has_detail ? array_of(rank.parts.by_step[at], std::identity{}) : Json::array()});
  }
  const auto part_json = [](analyzer::Part part) {
    return Json::array({trace::name_of(part), outline::words_for(part)});
  };
  return {{"rows", rows},
          {"parts", array_of(analyzer::all_parts, part_json)},
          {"warmup", warmup_bars},
          {"stepsPerBar", steps_per_bar},
          {"median", rank.step_times ? rank.step_times->median_ns : 0}};
}

// Only names and places: a page that is passed around must not carry the source's text.
Json flame_json(const analyzer::FlameNode& node) {
  const std::string name = analyzer::brief_name(node.function, node.file, node.line);
  const std::string place = node.file.empty() ? "" : node.file + ':' + std::to_string(node.line);
  return Json::array({outline::shortened(name, longest_label),
                      outline::shortened(place, longest_label), node.is_users, node.parent,
                      node.total_ns});
}

Json machine_json(const analyzer::RankReport& rank) {
  const auto curve_json = [](const analyzer::MachineCurve& curve) {
    const auto point_json = [](const analyzer::MachineCurve::Point& point) {
      return Json::array({point.time_ns, std::round(point.value * 1000) / 1000});
    };
    return Json{{"title", curve.title},
                {"unit", curve.unit},
                {"end", curve.end_ns},
                {"points", array_of(curve.points, point_json)}};
  };
  return {{"curves", array_of(rank.machine_curves, curve_json)},
          {"training", rank.steps.empty() ? Json{}
                                          : Json::array({rank.steps.front().start_ns,
                                                         rank.steps.back().end_ns()})}};
}

}  // namespace

std::string chart_data(const analyzer::RankReport& rank) {
  const Json data{{"steps", steps_json(rank)},
                  {"memory", array_of(rank.memory, memory_json)},
                  {"flame", array_of(rank.host.python.flame, flame_json)},
                  {"machine", machine_json(rank)},
                  {"roofline", roofline_json(rank.roofline)},
                  {"timeline", timeline_json(rank.timeline)}};
  // These occur only inside strings, where an escape means the same and cannot end the element.
  std::string safe;
  for (const char character : serialize(data)) {
    switch (character) {
      case '<': safe += "\\u003c"; break;
      case '>': safe += "\\u003e"; break;
      default: safe += character;
    }
  }
  return safe;
}

}  // namespace stepscope::exporters
