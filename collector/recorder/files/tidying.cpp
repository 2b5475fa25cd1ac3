#include "collector/recorder/files/tidying.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/output_file.h"
#include "collector/probe/spool/places.h"
#include "collector/recorder/files/job_membership.h"
#include "collector/recorder/spool/spool_file.h"
#include "collector/recorder/spool/spool_folder.h"
#include "trace/store/claim.h"
#include "trace/store/journal.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Until then the user may be reading the trace, and does not expect it to change.
constexpr auto time_until_folding = 24h;
// A job may still be on its way to its first spool.
constexpr auto time_to_start = 10min;
// Another host or another version may yet read what we cannot, and a trace that we do not find may
// only have moved.
constexpr std::chrono::days time_for_others{30};
// The copy of a trace takes one part in so many of the free room at most. The rest is the job's.
constexpr std::uintmax_t parts_of_room = 10;

// Only the holder of the trace's claim writes it.
fs::path copy_of(const fs::path& trace) { return trace::claim_path(trace, "folding"); }

bool has_lain_for(const fs::path& path, std::chrono::seconds time) {
  std::error_code unknown;
  const auto changed = fs::last_write_time(path, unknown);
  return !unknown && fs::file_time_type::clock::now() - changed > time;
}

enum class Content { nothing, spools, running_processes };

Content shrink_spools_in(const fs::path& folder) {
  Content content = Content::nothing;
  for (const fs::path& path : spools_in(folder, spool::ready_extension)) {
    try {
      const SpoolFile spool{path, SpoolFile::Use::leftover};
      if (spool.has_writer()) return Content::running_processes;
      spool.shrink();
      content = Content::spools;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): nothing can import it.
    }
  }
  return content;
}

// One of this user's without a control file that we can use. An overflow folder is such a one, and
// is kept young by the folder that links to it.
bool is_forsaken(const fs::path& folder) {
  struct stat status{};
  const fs::path claim = folder / recorder_claim_name;
  std::error_code unknown;
  const bool has_claim = fs::exists(claim, unknown);
  return lstat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         (has_claim || !spools_in(folder, spool::ready_extension).empty()) &&
         has_lain_for(has_claim ? claim : folder, time_for_others) &&
         !trace::Claim::is_held(claim) && shrink_spools_in(folder) != Content::running_processes;
}

// Returns whether the folder is due to be folded.
bool sweep(const fs::path& folder) {
  const auto control = ControlFile::open(folder);
  if (!control) {
    if (is_forsaken(folder)) remove_spool_folder(folder, {});
    return false;
  }
  std::error_code has_none;
  fs::last_write_time(folder / spool::overflow_link_name, fs::file_time_type::clock::now(),
                      has_none);
  if (control->has_recorder()) return false;
  const Content content = shrink_spools_in(folder);
  const fs::path control_path = folder / spool::control_name;
  if (content == Content::running_processes) control->touch();
  const fs::path trace = linked_trace(folder, *control).value_or("");
  if (!trace.empty()) remove_abandoned_copy_of(trace);
  if (content == Content::nothing && has_lain_for(control_path, time_to_start))
    remove_spool_folder(folder, trace);
  const bool has_trace = fs::exists(trace, has_none);
  return content == Content::spools &&
         has_lain_for(control_path, has_trace ? time_until_folding : time_for_others);
}

std::uintmax_t bytes_taken_by(const fs::path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 ? status.st_blocks * 512 : 0;
}

// An estimate: an event takes about twice as much in a trace as in a spool.
std::uintmax_t bytes_of_copy(const Leftover& leftover) {
  std::uintmax_t bytes =
      bytes_taken_by(leftover.trace) + bytes_taken_by(past_links(leftover.trace).concat("-wal"));
  for (const fs::path& spool : spools_in(leftover.folder, spool::ready_extension))
    bytes += 2 * bytes_taken_by(spool);
  return bytes;
}

// `go_on` is called from time to time, and throws to cancel.
void rewrite_with_spools(const Leftover& leftover, const trace::FindDialect& find_dialect,
                         const std::function<void()>& go_on) {
  const fs::path copy = copy_of(leftover.trace);
  const std::uintmax_t bytes = bytes_of_copy(leftover);
  // The job may fill the disk meanwhile, and the copy then makes way.
  const auto check = [&](double /*done*/) {
    go_on();
    const fs::space_info space = fs::space(copy.parent_path());
    if (space.capacity > 0 && (space.available + bytes_taken_by(copy)) / parts_of_room < bytes)
      throw Error{leftover.trace, "its disk has too little room for a second copy"};
  };
  fs::remove(copy);
  check(0);
  check_writable(leftover.trace);
  const Descriptor file{open(copy.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  if (file.get() < 0) throw Error{copy, std::strerror(errno)};
  try {
    if (struct stat old{}; stat(leftover.trace.c_str(), &old) == 0) {
      fchmod(file.get(), old.st_mode);
      trace::end_journal(leftover.trace);
    }
    trace::Writer writer{copy, trace::Writer::Mode::bulk};
    writer.selection.takes_open_spans = false;
    if (!is_blank(leftover.trace)) trace::read_trace(leftover.trace, writer, check);
    check(1);
    read_leftover(leftover, writer, find_dialect);
    writer.finish();
    if (fsync(file.get()) != 0 && errno != EINVAL)
      throw Error{leftover.trace, std::strerror(errno)};
    trace::remove_journal(leftover.trace);
    fs::rename(copy, past_links(leftover.trace));
  } catch (const std::exception&) {
    unlink(copy.c_str());
    throw;
  }
}

// For spools whose trace was deleted or moved away, together with its link.
fs::path write_in_temporary_folder(const fs::path& folder, const trace::FindDialect& find_dialect,
                                   const std::function<void()>& go_on) {
  constexpr std::string_view extension = ".sqlite";
  std::string name = fs::temp_directory_path() / folder.filename().concat("-XXXXXX") += extension;
  if (Descriptor{mkostemps(name.data(), extension.size(), O_CLOEXEC)}.get() < 0)
    throw Error{name, std::strerror(errno)};
  try {
    rewrite_with_spools({folder, name}, find_dialect, go_on);
  } catch (const std::exception&) {
    unlink(name.c_str());
    throw;
  }
  return name;
}

}  // namespace

std::vector<fs::path> sweep_spool_places() {
  std::vector<fs::path> due;
  std::error_code ignored;
  for (const fs::path& place : usual_spool_places()) {
    for (const fs::path& folder : files_in(place)) {
      if (!is_named_as_spool_folder(folder) || fs::is_symlink(folder, ignored)) continue;
      if (sweep(folder)) due.push_back(folder);
    }
  }
  return due;
}

void fold_into_trace(const Leftover& leftover, const trace::FindDialect& find_dialect,
                     const std::function<void(std::string_view)>& tell_user,
                     const std::function<bool()>& should_stop) try {
  const fs::path& folder = leftover.folder;
  const auto control = ControlFile::open(folder);
  if (!control || control->has_recorder()) return;
  const auto folder_claim = trace::Claim::take(folder / recorder_claim_name);
  if (!folder_claim || shrink_spools_in(folder) != Content::spools) return;
  const fs::path trace =
      leftover.trace.empty() ? linked_trace(folder, *control).value_or("") : leftover.trace;
  const auto claim = trace.empty() ? nullptr : trace::claim_for_writing(trace);
  const auto go_on = [&] {
    if (should_stop()) throw Error{"interrupted; a later recording will go on with it"};
    folder_claim->renew();
    if (claim) claim->renew();
  };
  if (trace.empty()) {
    const fs::path rest = write_in_temporary_folder(folder, find_dialect, go_on);
    remove_spool_folder(folder, {});
    tell_user("what the killed recorder of " + control->trace().string() + " had left is now in " +
              rest.string() + ", since that trace is gone");
    return;
  }
  // A requeued job may have moved the trace before we had its claim.
  std::error_code ignored;
  if (!claim || !fs::equivalent(spool_link_of(trace), folder, ignored)) return;
  rewrite_with_spools({folder, trace}, find_dialect, go_on);
  fs::remove(spool_link_of(trace), ignored);
  remove_dead_job_claims_beside(trace);
  // If this trace was copied together with its link, the original still needs the spools.
  if (!linked_trace(folder, *control)) remove_spool_folder(folder, {});
  tell_user("completed " + trace.string() + " from what its killed recorder had left");
} catch (const std::exception& error) {
  const fs::path& folder = leftover.folder;
  // Another recording has just done the work if the folder is gone.
  if (std::error_code unknown; !fs::exists(folder, unknown)) return;
  tell_user("kept " + folder.string() + ", which a killed recorder has left, since it cannot be " +
            "added to its trace: " + error.what());
}

void remove_abandoned_copy_of(const fs::path& trace) {
  std::error_code ignored;
  if (!trace::is_being_written(trace)) fs::remove(copy_of(trace), ignored);
}

void discard_leftover_of(const fs::path& trace) {
  std::error_code ignored;
  fs::remove(copy_of(trace), ignored);
  const fs::path link = spool_link_of(trace);
  const fs::path folder = fs::read_symlink(link, ignored);
  if (!is_named_as_spool_folder(folder)) return;
  const auto control = ControlFile::open(folder);
  if (control && !control->has_recorder() && shrink_spools_in(folder) != Content::running_processes)
    remove_spool_folder(folder, trace);
  fs::remove(link, ignored);
}

}  // namespace stepscope::recorder
