// Which of the traces in a folder are one job.
//
// Traces whose recorders ran side by side have one mark (job_membership.h), and are one piece. A
// trace that has the steps of all its ranks is a piece by itself. A job is a piece together with
// the pieces that began just before or after it, for as long as those have the same launch and the
// same size and only add ranks: a rank may have ended before another began, or have had a name of
// its own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "trace/model/catalog.h"

namespace stepscope::recorder {

// It holds only digests, and is stored in the metadata of a trace's first source.
struct JobMark {
  std::string launch;  // What a scheduler or a launcher calls the job.
  std::string job;
  std::string recorder;
  std::int64_t start_ns = 0;  // By the folder's clock.
};

void note_mark(trace::Source& source, const JobMark& mark);

// What one trace is to its job.
struct JobPart {
  bool has_all_ranks() const { return std::ssize(ranks) >= world_size; }

  JobMark mark;
  std::int64_t world_size = trace::absent;
  std::set<std::int64_t> ranks;
  bool has_steps = false;
};

// Nothing unless `stepscope record` has marked them.
std::optional<JobPart> part_of(std::span<const trace::Source> sources);

// The places of the parts that are one job with the part at `place`, or else with the latest.
std::set<std::size_t> one_job_among(std::span<const JobPart> parts,
                                    std::optional<std::size_t> place = std::nullopt);

// The traces of its job that lie beside that one, and itself, in the order of their names. So all
// of a job's recorders get the same list. It opens each trace in the folder, unless that one has
// all ranks, and leaves out what it cannot read. A recorder may call it on its own trace, once that
// has been committed with a source.
std::vector<std::filesystem::path> traces_of_job(const std::filesystem::path& trace);

// The same among the numbered names of that one, which its peers get if all are given one name.
std::vector<std::filesystem::path> numbered_peers_of(const std::filesystem::path& trace);

}  // namespace stepscope::recorder
