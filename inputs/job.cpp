#include "inputs/job.h"

#include <algorithm>

#include "base/error.h"
#include "dialects/find_dialect.h"
#include "exporters/json/report_reader.h"
#include "inputs/file_kinds.h"
#include "inputs/ranges_as_steps.h"
#include "inputs/rank_batches.h"
#include "trace/model/ending.h"
#include "trace/model/kinship.h"
#include "trace/store/writer.h"

namespace stepscope::inputs {
namespace {

namespace fs = std::filesystem;

// A few kilobytes of gzip can inflate to more than there is memory for.
constexpr std::size_t most_report_bytes = std::size_t{2} << 30;

analyzer::Report read_report(importers::InputStream& input) {
  std::string text;
  std::vector<char> block(std::size_t{1} << 20);
  while (const std::size_t size = input.read(block)) {
    if (text.size() + size > most_report_bytes)
      throw Error{input.path(), "this report is past the limit of 2 GiB; give its trace instead"};
    text.append(block.data(), size);
  }
  if (input.is_cut_off()) throw Error{input.path(), "its gzip data is cut off or damaged"};
  return exporters::read_saved_report(text, input.path());
}

bool repeats_steps(const analyzer::RankReport& rank) {
  return std::ranges::adjacent_find(rank.steps, std::greater_equal{}, &trace::Step::number) !=
         rank.steps.end();
}

bool is_one_named_file(const Listing& listing) {
  return listing.files.size() == 1 && listing.files.front().is_named && listing.folders.empty();
}

// One reading of a job, whose steps may have to be made from its ranges.
class Restepping {
 public:
  explicit Restepping(const std::optional<std::string>& step_range) {
    if (step_range) wanted_.emplace(*step_range);
  }

  // A selection goes by the stored steps, and would pass over some of the ranges.
  trace::Selection widen(const trace::Selection& selection) const {
    return wanted_ ? trace::Selection{} : selection;
  }
  void apply_to(trace::Model& model) {
    if (wanted_) make_ranges_steps(*wanted_, model);
  }
  void finish(const std::string& title) const {
    if (const auto absence = wanted_ ? wanted_->explain_absence() : std::nullopt)
      throw Error{title, *absence};
  }

 private:
  std::optional<recorder::StepRange> wanted_;
};

}  // namespace

std::string title_of(std::span<const fs::path> inputs) {
  std::error_code unknown;
  fs::path first = fs::absolute(inputs.front(), unknown).lexically_normal();
  if (!first.has_filename()) first = first.parent_path();
  const std::string name = inputs.front() == "-" ? "stdin" : first.filename();
  return inputs.size() == 1 ? name : name + " and " + std::to_string(inputs.size() - 1) + " more";
}

Job::Job(std::vector<fs::path> paths, Observer observer, std::optional<std::string> step_range)
    : paths_{std::move(paths)}, observer_{std::move(observer)}, step_range_{std::move(step_range)} {
  std::ranges::replace(paths_, fs::path{"-"}, fs::path{standard_input});
}

bool Job::can_be_read_again() const { return std::ranges::none_of(paths_, is_stream); }

bool Job::reads_file(const fs::path& file) const {
  return std::ranges::any_of(paths_, [&](const fs::path& input) {
    std::error_code missing;
    return fs::equivalent(input, file, missing) ||
           (fs::equivalent(input, fs::absolute(file).parent_path(), missing) &&
            is_trace_file(file));
  });
}

bool Job::reads_spools(const fs::path& folder) const {
  return std::ranges::any_of(list_inputs(paths_).leftovers, [&](const recorder::Leftover& each) {
    std::error_code missing;
    return fs::equivalent(each.folder, folder, missing);
  });
}

std::optional<fs::path> Job::only_trace() const {
  const Listing listing = list_inputs(paths_);
  if (listing.files.size() != 1 || !listing.leftovers.empty() || step_range_) return std::nullopt;
  const fs::path& file = listing.files.front().path;
  return listing.skipped.empty() && is_plain_trace(file) ? std::optional{file} : std::nullopt;
}

bool Job::has_more_ranks_than(std::size_t count) const {
  if (!can_be_read_again()) return false;
  std::set<std::int64_t> ranks;
  std::size_t unannounced = 0;
  for (const ListedFile& file : list_inputs(paths_).files) {
    importers::Glance glance = importers::glance_at(file.path);
    unannounced += !glance.foreign && glance.ranks.empty();
    ranks.merge(glance.ranks);
    if (std::max(ranks.size(), unannounced) > count) return true;
  }
  return false;
}

void Job::read_into(Listing listing, trace::Sink& sink) const {
  const std::vector<recorder::Leftover> leftovers = std::move(listing.leftovers);
  // The spools know how the spans went on that were open at the trace's last commit.
  sink.selection.takes_open_spans = leftovers.empty();
  InputFiles files{std::move(listing), observer_};
  for (std::size_t file = 0; file < files.size(); ++file) files.read(file, sink);
  files.finish();
  for (const recorder::Leftover& leftover : leftovers) {
    if (observer_.on_leftover) observer_.on_leftover(leftover.folder);
    recorder::read_leftover(leftover, sink, find_dialect);
  }
}

trace::Model Job::read(Listing listing, const trace::Selection& selection) const {
  Restepping restepping{step_range_};
  trace::ModelBuilder builder;
  builder.selection = restepping.widen(selection);
  read_into(std::move(listing), builder);
  trace::Model model = std::move(builder).finish();
  restepping.apply_to(model);
  restepping.finish(title());
  return model;
}

trace::Model Job::read(const trace::Selection& selection) const {
  return read(list_inputs(paths_), selection);
}

FilesByRank Job::read_by_rank(Listing listing, const trace::Selection& selection,
                              const TakeModel& take) const {
  if (!listing.leftovers.empty()) {
    take(read(std::move(listing), selection));
    return {};
  }
  InputFiles files{std::move(listing), observer_};
  Restepping restepping{step_range_};
  FilesByRank by_rank =
      read_in_batches(files, restepping.widen(selection), [&](trace::Model& model) {
        restepping.apply_to(model);
        take(model);
      });
  files.finish();
  restepping.finish(title());
  return by_rank;
}

FilesByRank Job::read_by_rank(const trace::Selection& selection, const TakeModel& take) const {
  return read_by_rank(list_inputs(paths_), selection, take);
}

void Job::fill(trace::Sink& sink) const { read_into(list_inputs(paths_), sink); }

void Job::fill_by_rank(const std::function<void(const Fill&)>& use) const {
  Listing listing = list_inputs(paths_);
  if (!listing.leftovers.empty()) {
    use([&](trace::Sink& sink) { read_into(std::move(listing), sink); });
    return;
  }
  InputFiles files{std::move(listing), observer_};
  fill_in_batches(files, use);
  files.finish();
}

void Job::convert_to(const fs::path& trace) const {
  Listing listing = list_inputs(paths_);
  trace::Writer writer{trace, trace::Writer::Mode::bulk};
  read_into(std::move(listing), writer);
  writer.finish();
}

analyzer::Report Job::analyze(Listing listing, const analyzer::AnalysisOptions& options,
                              const trace::Selection& selection, const TakeModel& see) const {
  analyzer::JobAnalysis analysis{options};
  read_by_rank(std::move(listing), selection, [&](const trace::Model& model) {
    if (see) see(model);
    analysis.add(model);
  });
  try {
    return std::move(analysis).finish();
  } catch (const Error& error) {
    throw Error{title(), error.what()};
  }
}

analyzer::Report Job::analyze(const analyzer::AnalysisOptions& options,
                              const trace::Selection& selection) const {
  return analyze(list_inputs(paths_), options, selection);
}

analyzer::Report Job::read_run(const analyzer::AnalysisOptions& options,
                               trace::Selection::Extent extent) const {
  Listing listing = list_inputs(paths_);
  const bool is_one_file = is_one_named_file(listing);
  if (is_one_file) {
    ListedFile& file = listing.files.front();
    auto input = std::make_unique<importers::InputStream>(file.path, observer_.progress);
    if (exporters::is_saved_report(input->head())) return read_report(*input);
    if (is_stream(file.path)) file.opened = std::move(input);
  }
  // A run that ended well was not restarted, but repeated.
  std::optional<bool> others_ended_well;
  const auto see = [&](const trace::Model& model) {
    for (const trace::Source& source : model.catalog.sources) {
      if (other_attempt_of(source) && !assists(source))
        others_ended_well = others_ended_well.value_or(true) && ended_well(source);
    }
  };
  analyzer::Report report =
      analyze(std::move(listing), options, {.extent = extent, .steps = options.steps}, see);
  // As after `--baseline *.json`, where all but the first are taken for the run itself.
  if (!is_one_file &&
      (others_ended_well == true || std::ranges::any_of(report.ranks, repeats_steps))) {
    throw Error{title(),
                "these are several runs, and not the ranks of one; each baseline needs a "
                "--baseline of its own"};
  }
  return report;
}

}  // namespace stepscope::inputs
