#include "exporters/json/memory.h"

namespace stepscope::exporters {
namespace {

using analyzer::Holding;
using analyzer::MemoryUse;

Json by_category(const MemoryUse& use, const analyzer::BytesByCategory& bytes) {
  const bool lists_all =
      use.has_categories && (!use.has_inferred_categories || use.is_model_state_known);
  Json categories = Json::object();
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const auto category = static_cast<trace::Category>(index);
    // A 0 would claim that there were no parameters, where the trace merely cannot tell.
    if (lists_all || category == trace::Category::unknown || use.peak_by_category[index] > 0)
      categories[trace::name_of(category)] = bytes[index];
  }
  return categories;
}

Json groups_json(const std::vector<Holding>& groups, const char* key, std::string Holding::* name) {
  return array_of(groups, [&](const Holding& group) {
    return Json{{key, group.*name},
                {"bytes", group.bytes},
                {"blocks", group.blocks},
                {"category", trace::name_of(group.category)}};
  });
}

Json block_json(const Holding& block) {
  return {{"bytes", block.bytes},
          {"category", trace::name_of(block.category)},
          {"operator", or_null(block.op)},
          {"module", or_null(block.module)},
          {"location", or_null(block.location)}};
}

Json steps_json(const analyzer::RankReport& rank, const MemoryUse& use) {
  Json steps = Json::array();
  for (const analyzer::MemoryPeriod& period : use.periods) {
    if (!period.step) continue;
    steps.push_back({{"number", rank.steps[*period.step].number},
                     {"end_bytes", period.end.total_bytes},
                     {"peak_bytes", period.peak_bytes},
                     {"peak_reserved_bytes", or_null(period.peak_reserved_bytes)}});
  }
  return steps;
}

Json holdings_json(const MemoryUse& use, const analyzer::MemorySample& level,
                   const analyzer::Holdings& holdings) {
  return {{"bytes", level.total_bytes},
          {"by_category", by_category(use, level.bytes)},
          {"modules", groups_json(holdings.by_module, "module", &Holding::module)},
          {"lines", groups_json(holdings.by_line, "location", &Holding::location)},
          {"largest_blocks", array_of(holdings.largest_blocks, block_json)}};
}

Json out_of_memory_json(const MemoryUse& use) {
  if (!use.out_of_memory) return {};
  const auto& [count, request, level, holdings] = *use.out_of_memory;
  return {{"count", count},
          {"time_ns", level.time_ns},
          {"requested_bytes", request.bytes},
          {"used_bytes", level.total_bytes},
          {"reserved_bytes", or_null(level.reserved_bytes)},
          {"operator", or_null(request.op)},
          {"module", or_null(request.module)},
          {"location", or_null(request.location)},
          {"held", holdings_json(use, level, holdings)}};
}

Json option_json(const analyzer::MemoryOption& option) {
  return {{"name", option.name},
          {"saving_bytes", option.saving_bytes},
          {"peak_bytes", option.peak_bytes},
          {"cost", option.cost},
          {"cost_ns_per_step", or_null(option.cost_ns_per_step)},
          {"location", or_null(option.location)},
          {"reason", option.reason},
          {"fix", option.fix},
          {"advised", option.is_advised}};
}

Json provenance_json(const MemoryUse& use) {
  if (!use.has_categories) return {};
  return use.has_inferred_categories ? "inferred" : "declared";
}

}  // namespace

Json memory_json(const analyzer::RankReport& rank) {
  return array_of(rank.memory, [&](const MemoryUse& use) {
    return Json{{"device", or_null(use.device)},
                {"capacity_bytes", or_null(use.capacity_bytes)},
                {"peak_bytes", use.peak.total_bytes},
                {"peak_ns", use.peak.time_ns},
                {"peak_reserved_bytes", or_null(use.peak_reserved_bytes)},
                {"reserved_at_peak_bytes", or_null(use.peak.reserved_bytes)},
                {"categories", provenance_json(use)},
                {"peak_by_category", by_category(use, use.peak_by_category)},
                {"at_peak", by_category(use, use.peak.bytes)},
                {"unseen_at_peak_bytes", use.at_peak.unseen_bytes},
                {"modules_at_peak", groups_json(use.at_peak.by_module, "module", &Holding::module)},
                {"lines_at_peak", groups_json(use.at_peak.by_line, "location", &Holding::location)},
                {"largest_blocks", array_of(use.at_peak.largest_blocks, block_json)},
                {"out_of_memory", out_of_memory_json(use)},
                {"at_end",
                 use.at_end ? holdings_json(use, use.at_end->level, use.at_end->holdings) : Json{}},
                {"needed_bytes", or_null(use.needed_bytes)},
                {"usable_bytes", or_null(use.usable_bytes)},
                {"options", array_of(use.options, option_json)},
                {"batch", or_null(use.batch)},
                {"largest_batch", or_null(use.largest_batch)},
                {"batch_factor", or_null(use.batch_factor)},
                {"growth_bytes_per_step", or_null(use.growth_bytes_per_step)},
                {"steps", steps_json(rank, use)}};
  });
}

}  // namespace stepscope::exporters
