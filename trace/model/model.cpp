#include "trace/model/model.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <utility>

#include "base/large_array.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "trace/merge/attempts.h"
#include "trace/merge/parts.h"
#include "trace/model/compile_accounts.h"
#include "trace/model/dialect.h"
#include "trace/model/kinship.h"

namespace stepscope::trace {
namespace {

void sort_by_time(auto& events) {
  const auto order = [](const auto& event) {
    return std::pair{time_of(event), -duration_of(event)};
  };
  if (!std::ranges::is_sorted(events, {}, order)) sort_nearly_sorted(std::span{events}, order);
}

void move_to_end(auto& from, auto& to) {
  if (to.empty()) {
    to = std::move(from);
  } else {
    to.insert(to.end(), from.begin(), from.end());
  }
  from = std::remove_reference_t<decltype(from)>{};
}

}  // namespace

Health health_of(const Catalog& catalog, const RankEvents& events, const StepRange& steps) {
  Health health;
  for (const SourceId id : events.sources) {
    for (HealthIssue& issue : issues_of(catalog.sources[id])) {
      issue.ranks = {events.rank};
      health.add(issue);
    }
  }
  for (const Step& step : events.steps) {
    if (!steps.contains(step.number)) continue;
    ++health.coverage.steps;
    health.coverage.steps_with_detail += step.has_stored_detail();
    health.coverage.unread_steps += step.is_unread;
  }
  return health;
}

RankEvents& ModelBuilder::events_of(SourceId source) {
  const auto index = static_cast<std::size_t>(source);
  if (index >= by_source_.size()) by_source_.resize(index + 1);
  return by_source_[index];
}

void ModelBuilder::expect(SourceId source, const EventCounts& counts) {
  RankEvents& events = events_of(source);
  reserve_large(events.spans, counts.spans);
  reserve_large(events.gpu, counts.gpu);
  reserve_large(events.memory, counts.memory);
}

void ModelBuilder::take(AnyEvent event) {
  std::visit(
      [this]<class Event>(const Event* added) {
        array_of_type<Event>(events_of(catalog().source_of(*added))).push_back(*added);
      },
      event);
}

void ModelBuilder::set_gpu_done(const Step& step) {
  const auto latest_first = std::views::reverse(events_of(step.source).steps);
  const auto added = std::ranges::find(latest_first, step.number, &Step::number);
  if (added != latest_first.end()) added->gpu_done_ns = step.gpu_done_ns;
}

void ModelBuilder::withdraw_steps(const Step& first) {
  std::vector<Step>& steps = events_of(first.source).steps;
  while (!steps.empty() && steps.back().number >= first.number) steps.pop_back();
}

void ModelBuilder::merge_sources() {
  if (by_source_.size() < 2) return;
  std::vector<Part> parts = find_parts(catalog(), by_source_);
  drop_repeats(parts);
  drop_other_attempts(catalog(), parts);
  place_on_one_axis(parts);
  drop_overlaps(catalog(), parts);
}

Model ModelBuilder::finish() && {
  for (std::size_t index = 0; index < by_source_.size(); ++index) {
    if (!has_rank(catalog().sources[static_cast<SourceId>(index)])) by_source_[index] = {};
  }
  merge_sources();
  Model model{.catalog = std::move(catalog())};
  auto& sources = model.catalog.sources;
  for (Source& source : sources) {
    source.facts = read_facts(source);
    // Earlier recorders called the categories of every framework declared.
    if (source.facts.tool == Tool::recorder && source.categories == Provenance::declared)
      source.categories = recorded_provenance(source.framework);
  }
  by_source_.resize(sources.size());

  std::int64_t origin_ns = std::numeric_limits<std::int64_t>::max();
  for (std::size_t index = 0; index < by_source_.size(); ++index) {
    const std::int64_t base_ns = sources[static_cast<SourceId>(index)].clock_base_ns;
    const auto find_origin = [&](const auto& events) {
      for (const auto& event : events) origin_ns = std::min(origin_ns, base_ns + time_of(event));
    };
    for_each_array(find_origin, by_source_[index]);
  }

  if (origin_ns != std::numeric_limits<std::int64_t>::max()) model.origin_ns = origin_ns;

  std::map<std::int64_t, RankEvents> ranks;
  for (std::size_t index = 0; index < by_source_.size(); ++index) {
    const auto id = static_cast<SourceId>(index);
    const Source& source = sources[id];
    if (!has_rank(source)) continue;
    RankEvents& rank = ranks[source.rank];
    rank.rank = source.rank;
    rank.sources.push_back(id);
    rank.facts |= source.facts;
    const auto merge = [&](auto& from, auto& to) {
      for (auto& event : from) time_of(event) += source.clock_base_ns - origin_ns;
      move_to_end(from, to);
    };
    for_each_array(merge, by_source_[index], rank);
  }

  for (auto& [number, rank] : ranks) {
    std::vector<Job> sorts;
    for_each_array([&](auto& events) { sorts.emplace_back([&events] { sort_by_time(events); }); },
                   rank);
    run_together(rank.count(), sorts);
    merge_compile_accounts(model.catalog, rank.compiles);
    model.ranks.push_back(std::move(rank));
  }
  return model;
}

}  // namespace stepscope::trace
