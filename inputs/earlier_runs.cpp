#include "inputs/earlier_runs.h"

#include <algorithm>
#include <vector>

#include "base/parse_number.h"
#include "collector/recorder/files/job_traces.h"
#include "trace/store/claim.h"

namespace stepscope::inputs {
namespace {

namespace fs = std::filesystem;
using Paths = std::set<fs::path>;

// By the file "X", each "X.N" beside it, with the highest number first.
auto numbered_among(const Paths& files) {
  std::map<fs::path, std::multimap<std::int64_t, fs::path, std::greater<>>> numbered;
  for (const fs::path& file : files) {
    const std::string ending = file.extension();
    if (ending.empty()) continue;
    const std::int64_t number =
        parse_number<std::int64_t>(std::string_view{ending}.substr(1)).value_or(0);
    const fs::path latest = fs::path{file}.replace_extension();
    if (number > 0 && files.contains(latest)) numbered[latest].emplace(number, file);
  }
  return numbered;
}

// Where no marks say more, each "X.N" is a run that had to make way for "X". Ranks that record
// under one name at the same time get numbers too, so the latest trace of each further rank stays.
void add_earlier_by_number(const Paths& files, const Paths& marked, FolderSurvey& survey) {
  for (const auto& [latest, others] : numbered_among(files)) {
    const bool marks_count = marked.contains(latest) || trace::may_be_written(latest);
    std::set<std::int64_t> ranks = survey.glances.at(latest).ranks;
    const auto is_taken = [&](std::int64_t rank) { return ranks.contains(rank); };
    for (const auto& [number, other] : others) {
      if (marks_count && marked.contains(other)) continue;
      const std::set<std::int64_t>& its = survey.glances.at(other).ranks;
      if (ranks.empty() || its.empty() || std::ranges::any_of(its, is_taken)) {
        survey.earlier.insert(other);
      } else {
        ranks.insert(its.begin(), its.end());
      }
    }
  }
}

// Of a process that trained alone, and not named by `record -o FOLDER/`.
bool is_capture(const fs::path& file, const recorder::JobPart& part) {
  return part.world_size <= 1 && !file.filename().native().starts_with(part.mark.job);
}

}  // namespace

FolderSurvey survey_runs(const Paths& files) {
  FolderSurvey survey;
  if (files.size() < 2) return survey;
  std::vector<fs::path> marked;
  std::vector<recorder::JobPart> parts;
  for (const fs::path& file : files) {
    survey.glances[file] = importers::glance_at(file);
    if (auto part = recorder::part_of(survey.glances[file].sources)) {
      marked.push_back(file);
      parts.push_back(*std::move(part));
    }
  }
  const std::set<std::size_t> latest = recorder::one_job_among(parts);
  const auto is_a_capture = [&](std::size_t at) { return is_capture(marked[at], parts[at]); };
  // Successive captures of one rank are one job, whatever their marks say.
  const bool keeps_captures = std::ranges::all_of(latest, is_a_capture);
  Paths judged_by_mark;
  for (std::size_t at = 0; at < marked.size(); ++at) {
    if (keeps_captures && is_a_capture(at)) continue;
    judged_by_mark.insert(marked[at]);
    if (!latest.contains(at)) survey.earlier.insert(marked[at]);
  }
  add_earlier_by_number(files, judged_by_mark, survey);
  return survey;
}

}  // namespace stepscope::inputs
