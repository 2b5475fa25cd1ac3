// The one way to open a job, for every command and the viewer.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzer/analyze.h"
#include "inputs/observer.h"

namespace stepscope::inputs {

struct Listing;

constexpr std::string_view standard_input = "/dev/stdin";

// Of one or more inputs: "run.sqlite", or "rank0.json and 7 more".
std::string title_of(std::span<const std::filesystem::path> inputs);

using FilesByRank = std::map<std::int64_t, std::vector<std::filesystem::path>>;

// A job is what some paths stand for: files of any format, folders of them, pipes, and the spools
// that a killed recorder has left. It holds only the paths. Each reading lists them anew, and so
// sees what a running recorder has added since. The files are read first, and the spools then add
// what those lack. Inputs are never modified, and each method that reads throws Error.
class Job {
 public:
  using TakeModel = std::function<void(const trace::Model&)>;

  // "-" is standard input. With a `step_range`, the ranges of that name are the steps of each model
  // that is read, and it is an error if there are none.
  explicit Job(std::vector<std::filesystem::path> paths, Observer observer = {},
               std::optional<std::string> step_range = std::nullopt);

  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  std::string title() const { return title_of(paths_); }
  // False if an input is a pipe.
  bool can_be_read_again() const;
  // Whether an input would be lost if that file were replaced.
  bool reads_file(const std::filesystem::path& file) const;
  // Whether the spools in that folder are part of the job.
  bool reads_spools(const std::filesystem::path& folder) const;
  // The stepscope trace that is all of the job, if SQLite can open it in place and it has the
  // steps.
  std::optional<std::filesystem::path> only_trace() const;
  // Whether it seems to have more ranks than that, by a glance at its files. Never with a pipe.
  bool has_more_ranks_than(std::size_t count) const;

  trace::Model read(const trace::Selection& selection = {}) const;
  // Gives `take` whole ranks, a few at a time. A rank that comes again replaces what came before.
  // Returns the files of each rank, unless spools make it read all ranks at once.
  FilesByRank read_by_rank(const trace::Selection& selection, const TakeModel& take) const;
  // The same two for a sink of the caller's, which gets the steps as they are stored.
  using Fill = std::function<void(trace::Sink&)>;
  void fill(trace::Sink& sink) const;
  void fill_by_rank(const std::function<void(const Fill&)>& use) const;
  // Writes every event of every input to one trace, in a file that is absent or empty.
  void convert_to(const std::filesystem::path& trace) const;

  analyzer::Report analyze(const analyzer::AnalysisOptions& options,
                           const trace::Selection& selection) const;
  // For comparing: the one input may also be a saved JSON report, and several runs are refused.
  analyzer::Report read_run(const analyzer::AnalysisOptions& options,
                            trace::Selection::Extent extent) const;

 private:
  void read_into(Listing listing, trace::Sink& sink) const;
  trace::Model read(Listing listing, const trace::Selection& selection) const;
  FilesByRank read_by_rank(Listing listing, const trace::Selection& selection,
                           const TakeModel& take) const;
  analyzer::Report analyze(Listing listing, const analyzer::AnalysisOptions& options,
                           const trace::Selection& selection, const TakeModel& see = {}) const;

  std::vector<std::filesystem::path> paths_;
  Observer observer_;
  std::optional<std::string> step_range_;
};

}  // namespace stepscope::inputs
