#include "collector/recorder/files/numbered_traces.h"

#include <charconv>
#include <string>

#include "base/error.h"
#include "base/output_file.h"
#include "collector/recorder/files/job_membership.h"
#include "collector/recorder/files/leftovers.h"
#include "collector/recorder/files/tidying.h"
#include "collector/recorder/spool/spool_folder.h"
#include "trace/store/journal.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;

fs::path with_number(const fs::path& file, std::int64_t number) {
  return file.native() + '.' + std::to_string(number);
}

bool is_there(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(fs::symlink_status(path, unknown));
}

void move_if_there(const fs::path& from, const fs::path& to) {
  std::error_code error;
  if (is_there(from)) fs::rename(from, to, error);
  if (error) throw Error{from, "cannot move it to " + to.string() + ": " + error.message()};
}

// The spools of a trace on a shared disk may be on the host that recorded it.
bool may_have_spools(const fs::path& trace) {
  const fs::path link = spool_link_of(trace);
  return leftover_of(trace) ||
         (!ControlFile::open(link) && !trace::is_on_a_local_disk(fs::absolute(link).parent_path()));
}

}  // namespace

std::map<std::int64_t, fs::path> numbered_traces_of(const fs::path& trace) {
  const fs::path file = past_links(trace);
  const std::string start = file.filename().string() + '.';
  std::map<std::int64_t, fs::path> found;
  for (const fs::path& entry : files_in(fs::absolute(file).parent_path())) {
    const std::string name = entry.filename();
    if (!name.starts_with(start)) continue;
    std::uint32_t number = 0;
    std::from_chars(&name[start.size()], name.data() + name.size(), number);
    if (number > 0) found.emplace(number, with_number(file, number));
  }
  return found;
}

ReservedName reserve_numbered_name(const fs::path& trace) {
  const auto in_use = numbered_traces_of(trace);
  for (std::int64_t number = in_use.empty() ? 1 : in_use.rbegin()->first + 1;; ++number) {
    fs::path path = with_number(past_links(trace), number);
    auto claim = trace::claim_for_writing(path);
    if (claim && !is_there(path)) return {std::move(path), std::move(claim)};
  }
}

fs::path move_to_numbered_name(const fs::path& trace) {
  const fs::path file = past_links(trace);
  for (const auto& [number, earlier] : numbered_traces_of(trace)) remove_abandoned_copy_of(earlier);
  remove_dead_job_claims_beside(trace);
  const auto [target, claim] = reserve_numbered_name(trace);
  try {
    const bool has_journal =
        is_there(file.native() + "-wal") || is_there(file.native() + "-journal");
    if (has_journal && is_there(file)) trace::end_journal(file);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the journal then moves with it.
  }
  move_if_there(file, target);
  for (const char* ending : trace::journal_endings)
    move_if_there(file.native() + ending, target.native() + ending);
  if (may_have_spools(trace)) {
    move_if_there(spool_link_of(trace), spool_link_of(target));
  } else {
    discard_leftover_of(trace);
  }
  return target;
}

}  // namespace stepscope::recorder
