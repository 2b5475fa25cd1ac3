#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <string>

#include "trace/merge/parts.h"

namespace stepscope::trace {
namespace {

std::vector<std::uint64_t> fingerprint(const Part& part) {
  std::vector<std::uint64_t> print;
  const auto add = [&](const auto& array) {
    std::uint64_t sum = 0;
    for (const auto& event : array)
      sum += part.source->clock_base_ns + time_of(event) + duration_of(event);
    if (!array.empty())
      print.insert(print.end(), {static_cast<std::uint64_t>(part.source->rank), array.size(), sum});
  };
  for_each_array(add, *part.events);
  // Idle processes are all read at the same moments.
  if (part.has_only_readings) print.push_back(static_cast<std::uint64_t>(part.source->pid));
  return print;
}

// A snapshot's steps and ranges would stand beside the trace's own, with no work in them.
void leave_steps_to_traces(std::span<Part* const> parts) {
  if (std::ranges::all_of(parts, &Part::is_companion)) return;
  for (const Part* part : parts) {
    if (!part->is_snapshot()) continue;
    part->events->steps.clear();
    part->events->spans.clear();
    part->source->step_sources.clear();
  }
}

void note_unranked_traces(std::span<Part* const> parts) {
  std::vector<const Part*> traces;
  for (const Part* part : parts) {
    const Source& source = *part->source;
    if (source.framework == "stepscope" || part->is_companion() || source.world_size != absent ||
        part->events->steps.empty())
      continue;
    const auto other =
        std::ranges::find_if(traces, [&](const Part* each) { return each->overlaps(*part); });
    if (other != traces.end()) {
      part->source->note(HealthCause::rank_guessed, 1,
                         (*other)->source->name + " and " + source.name +
                             " have steps at the same time, and both count as rank " +
                             std::to_string(source.rank));
    }
    traces.push_back(part);
  }
}

}  // namespace

void drop_repeats(std::vector<Part>& parts) {
  std::set<std::vector<std::uint64_t>> seen;
  std::erase_if(parts, [&](const Part& part) {
    if (seen.insert(fingerprint(part)).second) return false;
    *part.events = {};
    Source& source = *part.source;
    source.step_sources.clear();
    source.finished = true;
    source.exit_status = absent;
    source.health = {
        {HealthCause::repeated_input, 1, source.name + " repeats another input, and counts once"}};
    return true;
  });
}

void drop_overlaps(const Catalog& catalog, std::span<Part> parts) {
  std::map<std::int64_t, std::vector<Part*>> by_rank;
  for (Part& part : parts) by_rank[part.source->rank].push_back(&part);
  for (const std::vector<Part*>& of_rank : by_rank | std::views::values) {
    leave_steps_to_traces(of_rank);
    keep_one_memory_account(catalog, of_rank);
    note_unranked_traces(of_rank);
  }
}

}  // namespace stepscope::trace
