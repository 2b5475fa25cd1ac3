#include "collector/recorder/files/job_traces.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <sstream>
#include <tuple>

#include "base/error.h"
#include "collector/recorder/files/numbered_traces.h"
#include "collector/recorder/files/trace_file.h"
#include "collector/recorder/spool/spool_folder.h"
#include "trace/model/kinship.h"
#include "trace/store/reader.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;

constexpr const char* mark_key = "job";

std::optional<JobMark> read_mark(const trace::Source& source) {
  const auto entry = source.metadata.find(mark_key);
  if (entry == source.metadata.end()) return std::nullopt;
  JobMark mark;
  std::istringstream words{entry->second};
  words >> mark.launch >> mark.job >> mark.recorder >> mark.start_ns;
  return words ? std::optional{mark} : std::nullopt;
}

// A launcher counts nodes where its ranks count processes, so only the largest world counts.
void add_ranks(JobPart& part, std::int64_t world_size, const std::set<std::int64_t>& ranks) {
  if (world_size > part.world_size) part.ranks.clear();
  part.world_size = std::max(part.world_size, world_size);
  if (world_size == part.world_size) part.ranks.insert(ranks.begin(), ranks.end());
}

bool stands_alone(const JobPart& part) { return part.has_steps && part.has_all_ranks(); }

struct Piece {
  void add(const JobPart& part) {
    if (part.mark.start_ns >= all.mark.start_ns) all.mark = part.mark;
    add_ranks(all, part.world_size, part.ranks);
  }

  bool fits(const Piece& other) const {
    const auto is_taken = [this](std::int64_t rank) { return all.ranks.contains(rank); };
    return all.mark.launch == other.all.mark.launch && all.world_size == other.all.world_size &&
           std::ranges::none_of(other.all.ranks, is_taken);
  }

  JobPart all;
  std::set<std::size_t> places;
};

std::vector<Piece> latest_pieces_first(std::span<const JobPart> parts) {
  std::map<std::string, Piece> by_mark;
  for (std::size_t place = 0; place < parts.size(); ++place) {
    const JobPart& part = parts[place];
    Piece& piece = by_mark[part.mark.job + (stands_alone(part) ? part.mark.recorder : "")];
    piece.add(part);
    piece.places.insert(place);
  }
  std::vector<Piece> pieces;
  pieces.reserve(by_mark.size());
  for (Piece& piece : by_mark | std::views::values) pieces.push_back(std::move(piece));
  std::ranges::stable_sort(pieces, std::greater{},
                           [](const Piece& piece) { return piece.all.mark.start_ns; });
  return pieces;
}

std::optional<JobPart> part_in(const fs::path& trace) try {
  return part_of(trace::sources_in_trace(trace));
} catch (const Error&) {
  return std::nullopt;
}

std::vector<fs::path> job_of(const fs::path& trace, std::span<const fs::path> others) {
  const std::optional<JobPart> own = part_in(trace);
  if (!own || stands_alone(*own)) return {trace};
  std::vector paths{trace};
  std::vector parts{*own};
  // The file of a window has the mark of its trace, and a longer name.
  std::map<std::string, std::size_t> by_recorder{{own->mark.recorder, 0}};
  for (const fs::path& other : others) {
    // Closing a file that this process has open would drop SQLite's locks on it.
    std::error_code unknown;
    if (!fs::is_regular_file(other, unknown) || fs::equivalent(other, trace, unknown) ||
        !begins_as_trace(other)) {
      continue;
    }
    const std::optional<JobPart> part = part_in(other);
    if (!part) continue;
    const auto [known, is_new] = by_recorder.emplace(part->mark.recorder, paths.size());
    if (is_new) {
      paths.push_back(other);
      parts.push_back(*part);
    } else if (fs::path& kept = paths[known->second];
               known->second > 0 && other.native().size() < kept.native().size()) {
      kept = other;
    }
  }
  std::vector<fs::path> found;
  for (const std::size_t place : one_job_among(parts, 0)) found.push_back(paths[place]);
  std::ranges::sort(found, {}, &fs::path::filename);
  return found;
}

}  // namespace

void note_mark(trace::Source& source, const JobMark& mark) {
  source.metadata[mark_key] =
      mark.launch + ' ' + mark.job + ' ' + mark.recorder + ' ' + std::to_string(mark.start_ns);
}

std::optional<JobPart> part_of(std::span<const trace::Source> sources) {
  const std::optional<JobMark> mark = sources.empty() ? std::nullopt : read_mark(sources.front());
  if (!mark) return std::nullopt;
  JobPart part{.mark = *mark};
  part.has_steps = std::ranges::any_of(
      sources, [](const trace::Source& source) { return !source.step_sources.empty(); });
  for (const trace::Source& source : sources) {
    if (has_rank(source) && (!part.has_steps || !source.step_sources.empty()))
      add_ranks(part, source.world_size, {source.rank});
  }
  return part;
}

std::set<std::size_t> one_job_among(std::span<const JobPart> parts,
                                    std::optional<std::size_t> place) {
  Piece job;
  for (Piece& piece : latest_pieces_first(parts)) {
    if (!job.places.empty() && !job.fits(piece)) {
      if (!place || job.places.contains(*place)) break;
      job = {};
    }
    job.add(piece.all);
    job.places.merge(piece.places);
  }
  return job.places;
}

std::vector<fs::path> traces_of_job(const fs::path& trace) {
  std::vector<fs::path> others = files_in(fs::absolute(trace).parent_path());
  std::erase_if(others,
                [](const fs::path& each) { return each.filename().native().starts_with('.'); });
  return job_of(trace, others);
}

std::vector<fs::path> numbered_peers_of(const fs::path& trace) {
  std::vector<fs::path> others;
  std::ranges::copy(numbered_traces_of(trace) | std::views::values, std::back_inserter(others));
  return others.empty() ? std::vector{trace} : job_of(trace, others);
}

}  // namespace stepscope::recorder
