#include "viewer/model/large_job.h"

#include <malloc.h>

#include <algorithm>

#include "outline/tables/ranks.h"

namespace stepscope::viewer {
namespace {

constexpr std::size_t most_notable_ranks = 4;

}  // namespace

LargeJob::LargeJob(const inputs::Job& job) : inputs_{job.paths()} {
  analyzer::JobAnalysis analysis{{.with_timelines = false}};
  files_ = job.read_by_rank(
      {.extent = trace::Selection::Extent::sample}, [&](const trace::Model& model) {
        analysis.add(model);
        is_live |= std::ranges::any_of(model.catalog.sources, &trace::Source::is_being_recorded);
      });
  report = std::move(analysis).finish();
  malloc_trim(0);  // The calls and the replays of all ranks took more than their report does.
}

trace::Model LargeJob::read(std::set<std::int64_t> chosen, const trace::Selection& selection,
                            const Progress& progress) const {
  for (const outline::Advice& advice : outline::advice(report)) chosen.insert(advice.finding->rank);
  for (const outline::NotableRank& notable : outline::notable_ranks(report, most_notable_ranks))
    chosen.insert(notable.rank->rank);
  if (const auto* featured = outline::featured_rank(report)) chosen.insert(featured->rank);

  std::vector<std::filesystem::path> paths;
  for (const auto& [rank, files] : files_) {
    if (chosen.contains(rank)) paths.insert(paths.end(), files.begin(), files.end());
  }
  trace::Model model =
      inputs::Job{paths.empty() ? inputs_ : paths, {.progress = progress}}.read(selection);
  std::erase_if(model.ranks,
                [&](const trace::RankEvents& events) { return !chosen.contains(events.rank); });
  return model;
}

}  // namespace stepscope::viewer
