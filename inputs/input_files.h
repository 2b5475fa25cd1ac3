#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "inputs/early_read.h"
#include "inputs/listing.h"
#include "inputs/observer.h"
#include "trace/merge/attempts.h"

namespace stepscope::inputs {

// Reads the files of a listing, one at a time and in any order that the caller likes. A glance at
// the head of each sorts traces before their companions, such as snapshots and logs, because a
// companion that names no rank takes that of a trace. A file that was not named itself is skipped
// if it proves to be no trace. While one file is read, the next are begun on other threads.
class InputFiles {
 public:
  InputFiles(Listing listing, const Observer& observer);

  std::size_t size() const { return files_.size(); }
  const std::filesystem::path& path(std::size_t index) const { return files_[index].path; }
  // False if any is a pipe.
  bool can_be_read_again() const;
  // The ranks that a file is likely to have, before it is read.
  std::set<std::int64_t> announced_ranks(std::size_t index) const;

  // Throws Error.
  void read(std::size_t index, trace::Sink& sink);
  // After all were read: tells of those skipped, or throws if a folder held nothing else.
  void finish() const;

 private:
  struct File : ListedFile {
    importers::Glance glance;
    bool was_read = false;
    bool is_skipped() const { return !is_named && glance.foreign; }
  };

  void read_early_after(std::size_t index);
  importers::Part import(std::size_t index, trace::Sink& sink);
  void note_lost_files(std::size_t index, trace::Source& source);
  void settle_rank(const File& file, importers::Part part, trace::Source& source);

  const Observer& observer_;
  std::vector<File> files_;
  std::vector<std::filesystem::path> folders_;
  std::vector<SkippedFile> skipped_;
  std::set<std::int64_t> traced_ranks_;
  trace::Attempts attempts_;
  std::map<std::size_t, EarlyRead> early_;
  std::optional<std::size_t> first_read_;
  std::size_t read_count_ = 0;
};

}  // namespace stepscope::inputs
