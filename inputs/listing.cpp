#include "inputs/listing.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/parse_number.h"
#include "collector/recorder/spool/spool_folder.h"
#include "importers/formats.h"
#include "inputs/file_kinds.h"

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
    if (name.starts_with('.') || name.ends_with("-wal") || name.ends_with("-shm")) continue;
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

// Each "X.N" beside an "X" is a run that had to make way for that one. Ranks that record under one
// name at the same time get numbers too, so the latest trace of each further rank stays.
std::set<fs::path> earlier_runs_among(const std::set<fs::path>& entries) {
  std::map<fs::path, std::multimap<std::int64_t, fs::path, std::greater<>>> numbered;
  for (const fs::path& entry : entries) {
    const std::string ending = entry.extension();
    if (ending.empty()) continue;
    const std::int64_t number =
        parse_number<std::int64_t>(std::string_view{ending}.substr(1)).value_or(0);
    const fs::path latest = fs::path{entry}.replace_extension();
    if (number > 0 && entries.contains(latest) && !is_folder(latest) && !is_folder(entry))
      numbered[latest].emplace(number, entry);
  }

  std::set<fs::path> earlier;
  for (const auto& [latest, others] : numbered) {
    std::set<std::int64_t> ranks = importers::glance_at(latest).ranks;
    const auto is_taken = [&](std::int64_t rank) { return ranks.contains(rank); };
    for (const auto& [number, other] : others) {
      importers::Glance glance = importers::glance_at(other);
      if (ranks.empty() || glance.ranks.empty() || std::ranges::any_of(glance.ranks, is_taken)) {
        earlier.insert(other);
      } else {
        ranks.merge(glance.ranks);
      }
    }
  }
  return earlier;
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
    const std::set<fs::path> entries = entries_of(folder);
    const std::set<fs::path> earlier = earlier_runs_among(entries);
    bool has_leftover = false;
    for (const fs::path& entry : entries) {
      if (is_folder(entry)) {
        skip(entry, "this is a folder");
      } else if (earlier.contains(entry)) {
        skip(entry, "this is an earlier run than " + entry.stem().string());
      } else {
        const bool goes_on = add(recorder::leftover_of(entry));
        has_leftover |= goes_on;
        if (!goes_on || !recorder::is_blank(entry)) file_at(entry).folders.insert(folder);
      }
    }
    if (!has_leftover) listing_.folders.push_back(folder);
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
