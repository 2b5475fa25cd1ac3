#include "inputs/input_files.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/parallel.h"
#include "importers/foreign_file.h"
#include "importers/rank_in_name.h"
#include "inputs/file_kinds.h"
#include "trace/model/kinship.h"

namespace stepscope::inputs {
namespace {

namespace fs = std::filesystem;
using importers::ForeignFile;
using importers::Part;
using importers::rank_in_name;

constexpr std::size_t most_files_ahead = 32;

}  // namespace

InputFiles::InputFiles(Listing listing, const Observer& observer)
    : observer_{observer},
      folders_{std::move(listing.folders)},
      skipped_{std::move(listing.skipped)} {
  for (ListedFile& listed : listing.files) {
    File& file = files_.emplace_back(File{std::move(listed)});
    if (listing.files.size() > 1 && !is_stream(file.path)) {
      file.glance = file.early_glance ? *std::exchange(file.early_glance, std::nullopt)
                                      : importers::glance_at(file.path);
    }
    for (const trace::Source& source : std::exchange(file.glance.sources, {}))
      attempts_.add(source);
    traced_ranks_.insert(file.glance.ranks.begin(), file.glance.ranks.end());
  }
  std::ranges::stable_sort(files_, {}, [](const File& file) { return file.glance.part; });
}

bool InputFiles::can_be_read_again() const {
  return std::ranges::none_of(files_, is_stream, &File::path);
}

std::set<std::int64_t> InputFiles::announced_ranks(std::size_t index) const {
  const File& file = files_[index];
  if (file.glance.part == Part::trace) return file.glance.ranks;
  if (const auto rank = rank_in_name(file.path)) return {*rank};
  if (traced_ranks_.empty()) return {};
  return {*traced_ranks_.begin()};
}

void InputFiles::read(std::size_t index, trace::Sink& sink) {
  File& file = files_[index];
  auto& sources = sink.catalog().sources;
  const auto known = static_cast<std::ptrdiff_t>(sources.size());
  try {
    if (!file.is_skipped()) {
      const Part part = import(index, sink);
      for (const trace::Source& source : sources | std::views::drop(known)) attempts_.add(source);
      for (trace::Source& source : sources | std::views::drop(known)) {
        attempts_.settle(source);
        settle_rank(file, part, source);
      }
      if (std::ssize(sources) > known) note_lost_files(index, *(sources.begin() + known));
    }
  } catch (const ForeignFile& refusal) {
    if (file.is_named) throw;
    file.glance.foreign = refusal.what_it_is();
  }
  read_count_ += !std::exchange(file.was_read, true);
}

Part InputFiles::import(std::size_t index, trace::Sink& sink) {
  File& file = files_[index];
  Progress progress;
  if (observer_.progress) {
    progress = [&](double done) {
      const double files_done = static_cast<double>(read_count_) + (file.was_read ? 0 : done);
      observer_.progress(files_done / static_cast<double>(files_.size()));
    };
  }
  auto begun = early_.extract(index);
  read_early_after(index);
  if (begun) return begun.mapped().finish_into(sink, progress);
  if (file.opened) return importers::import_stream(std::move(file.opened), sink, progress);
  return importers::import_file(file.path, sink, progress);
}

void InputFiles::read_early_after(std::size_t index) {
  const std::size_t helpers = threads_for(std::numeric_limits<std::size_t>::max()) - 1;
  const std::size_t end = std::min(files_.size(), index + most_files_ahead);
  for (std::size_t next = index + 1; next < end && early_.size() < helpers; ++next) {
    const File& file = files_[next];
    // Our own traces are read on several threads as it is, and a pipe may never end.
    if (std::error_code unknown; !file.was_read && !file.glance.foreign && !file.glance.is_ours &&
                                 fs::is_regular_file(file.path, unknown)) {
      early_.try_emplace(next, file.path);
    }
  }
}

void InputFiles::settle_rank(const File& file, Part part, trace::Source& source) {
  if (files_.size() > 1 && source.metadata.erase("rank_is_assumed") > 0) {
    if (const auto rank = rank_in_name(file.path)) {
      source.rank = *rank;
    } else if (part == Part::companion && !traced_ranks_.empty()) {
      source.rank = *traced_ranks_.begin();
      source.note(trace::HealthCause::rank_guessed, traced_ranks_.size() > 1,
                  source.name + " names no rank, and is taken for rank " +
                      std::to_string(source.rank) +
                      "; a file name with \"rank3\" in it would choose rank 3");
    }
  }
  if (part == Part::trace && has_rank(source)) traced_ranks_.insert(source.rank);
}

// They have no source of their own to tell of them, so the first file that is read does.
void InputFiles::note_lost_files(std::size_t index, trace::Source& source) {
  if (!first_read_) first_read_ = index;
  if (first_read_ != index) return;
  for (const File& file : files_) {
    source.note(trace::HealthCause::file_lost, file.is_skipped() && file.glance.is_lost,
                file.path.string() + " is empty, or is cut off or damaged before any event");
  }
}

void InputFiles::finish() const {
  std::set<fs::path> with_traces;
  for (const File& file : files_) {
    if (!file.is_skipped()) with_traces.insert(file.folders.begin(), file.folders.end());
  }
  for (const fs::path& folder : folders_) {
    if (!with_traces.contains(folder)) throw ForeignFile{folder, "this folder holds no trace"};
  }
  if (!observer_.on_skip) return;
  for (const SkippedFile& file : skipped_) observer_.on_skip(file.path, file.reason);
  for (const File& file : files_) {
    if (file.is_skipped()) observer_.on_skip(file.path, file.glance.foreign.value_or(""));
  }
}

}  // namespace stepscope::inputs
