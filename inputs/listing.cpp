#include "inputs/listing.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "collector/recorder/files/job_traces.h"
#include "collector/recorder/spool/spool_folder.h"
#include "inputs/earlier_runs.h"
#include "inputs/file_kinds.h"
#include "trace/store/claim.h"
#include "trace/store/journal.h"

namespace stepscope::inputs {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown);
}

// The same however the file is reached.
fs::path real_name_of(const fs::path& path) {
  std::error_code has_none;
  const fs::path real = fs::canonical(path, has_none);
  return has_none ? path : real;
}

// The link to a trace's spools stands for that trace, which may itself be gone.
std::set<fs::path> entries_of(const fs::path& folder) {
  const std::string link_ending = recorder::spool_link_of({});
  std::set<fs::path> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, error}) {
    const std::string name = entry.path().filename();
    const auto ends_with = [&](const char* ending) { return name.ends_with(ending); };
    if (name.starts_with('.') || std::ranges::any_of(trace::journal_endings, ends_with)) continue;
    std::error_code dangling;
    if (name.ends_with(link_ending) && entry.is_symlink(dangling)) {
      const fs::path trace = folder / name.substr(0, name.size() - link_ending.size());
      if (recorder::leftover_of(trace)) entries.insert(trace);
    } else if (entry.is_regular_file(dangling) || entry.is_directory(dangling)) {
      entries.insert(entry.path());
    }
  }
  if (error) throw Error{folder, "cannot read: " + error.message()};
  return entries;
}

// Its recorder has only just begun.
bool is_yet_to_be_written(const fs::path& file) {
  std::error_code gone;
  return fs::file_size(file, gone) == 0 && trace::may_be_written(file);
}

class Lister {
 public:
  explicit Lister(std::span<const fs::path> inputs) : inputs_{inputs} {
    for (const fs::path& input : inputs) accounted_for_.insert(real_name_of(input));
  }

  Listing list() && {
    for (const fs::path& input : inputs_) {
      if (add(recorder::as_leftover(input))) continue;
      if (is_folder(input)) {
        add_folder(input);
      } else if (!add(recorder::leftover_of(input)) || !recorder::is_blank(input)) {
        file_at(input).is_named = true;
      }
    }
    if (listing_.files.empty()) add_traces_of_leftovers();
    if (inputs_.size() == 1 && !is_folder(inputs_.front())) add_numbered_peers_of(inputs_.front());
    return std::move(listing_);
  }

 private:
  bool add(const std::optional<recorder::Leftover>& found) {
    if (!found) return false;
    if (spool_folders_.insert(real_name_of(found->folder)).second)
      listing_.leftovers.push_back(*found);
    return true;
  }

  void add_folder(const fs::path& folder) {
    std::set<fs::path> files;
    for (const fs::path& entry : entries_of(folder)) {
      if (is_folder(entry)) {
        skip(entry, "this is a folder");
      } else if (!is_yet_to_be_written(entry)) {
        files.insert(files.end(), entry);
      }
    }
    FolderSurvey survey = survey_runs(files);
    skip_earlier_runs(survey.earlier, files);
    bool has_leftover = false;
    for (const fs::path& entry : files) {
      if (survey.earlier.contains(entry)) continue;
      const bool goes_on = add(recorder::leftover_of(entry));
      has_leftover |= goes_on;
      if (goes_on && recorder::is_blank(entry)) continue;
      ListedFile& file = file_at(entry);
      file.folders.insert(folder);
      if (auto taken = survey.glances.extract(entry)) file.early_glance = std::move(taken.mapped());
    }
    if (!has_leftover) listing_.folders.push_back(folder);
  }

  void skip_earlier_runs(const std::set<fs::path>& earlier, const std::set<fs::path>& files) {
    constexpr std::size_t most_named = 4;
    if (earlier.size() > most_named) {
      skip(*earlier.begin(),
           "this and " + std::to_string(earlier.size() - 1) + " more files are of earlier runs");
      return;
    }
    for (const fs::path& file : earlier) {
      const bool is_numbered = files.contains(fs::path{file}.replace_extension());
      skip(file, "this is an earlier run than " +
                     (is_numbered ? file.stem().string() : "the folder's latest"));
    }
  }

  void add_numbered_peers_of(const fs::path& input) {
    if (std::error_code unknown; !fs::is_regular_file(input, unknown)) return;
    for (const fs::path& peer : recorder::numbered_peers_of(input)) {
      if (peer == input) continue;
      add(recorder::leftover_of(peer));
      file_at(peer).is_named = true;
    }
  }

  // A file that is named beside the spools is their trace, perhaps under a new name.
  void add_traces_of_leftovers() {
    for (const recorder::Leftover& leftover : listing_.leftovers) {
      if (!recorder::is_blank(leftover.trace) && is_trace_file(leftover.trace))
        file_at(leftover.trace).is_named = true;
    }
  }

  void skip(const fs::path& entry, const std::string& what) {
    if (accounted_for_.insert(real_name_of(entry)).second)
      listing_.skipped.push_back({entry, what + "; name it too if it is part of the job"});
  }

  ListedFile& file_at(const fs::path& path) {
    std::vector<ListedFile>& files = listing_.files;
    const auto [entry, is_new] = places_.try_emplace(real_name_of(path), files.size());
    return is_new ? files.emplace_back(ListedFile{path}) : files[entry->second];
  }

  std::span<const fs::path> inputs_;
  Listing listing_;
  std::map<fs::path, std::size_t> places_;  // In the listing's files.
  std::set<fs::path> accounted_for_;        // The inputs, and what was skipped.
  std::set<fs::path> spool_folders_;
};

}  // namespace

Listing list_inputs(std::span<const fs::path> inputs) { return Lister{inputs}.list(); }

}  // namespace stepscope::inputs
