#include "collector/recorder/spool_folder.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "collector/recorder/spool_file.h"
#include "trace/error.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::string_view name_pattern = "stepscope-XXXXXX";
constexpr auto time_to_import = 24h;
// A job may still be on its way to its first spool.
constexpr auto time_to_start = 10min;

std::vector<fs::path> possible_parents() {
  const auto chosen = [](const char* variable, const char* otherwise) {
    const char* value = std::getenv(variable);
    std::error_code unknown;
    return fs::absolute(value != nullptr && *value != '\0' ? value : otherwise, unknown);
  };
  std::vector parents{chosen("STEPSCOPE_SPOOL_PARENT", "/dev/shm"), chosen("TMPDIR", "/tmp")};
  if (parents.back() != "/tmp") parents.emplace_back("/tmp");
  return parents;
}

void remove_with_link(const fs::path& folder, const fs::path& link) {
  std::error_code ignored;
  if (fs::read_symlink(link, ignored) == folder) fs::remove(link, ignored);
  fs::remove_all(folder, ignored);
}

// Leaves alone whatever is in use, another user's, or not ours at all.
void clear_away(const fs::path& folder, bool has_lost_its_trace) {
  const auto control = ControlFile::open(folder);
  if (!control || control->has_recorder()) return;
  bool has_spools = false;
  for (const fs::path& path : files_in(folder)) {
    if (path.extension() != spool::ready_extension) continue;
    try {
      const SpoolFile spool{path, SpoolFile::Use::leftover};
      if (spool.has_writer()) {
        control->touch();
        return;
      }
      spool.shrink();
      has_spools = true;
    } catch (const trace::Error&) {  // NOLINT(bugprone-empty-catch): nothing can import it.
    }
  }
  std::error_code unknown;
  const auto age =
      fs::file_time_type::clock::now() - fs::last_write_time(folder / spool::control_name, unknown);
  if (has_lost_its_trace || (!unknown && age > (has_spools ? time_to_import : time_to_start)))
    remove_with_link(folder, spool_link_of(control->trace()));
}

bool is_named_as_ours(const fs::path& folder) {
  const std::string name = folder.filename();
  return name.size() == name_pattern.size() && name.starts_with("stepscope-");
}

}  // namespace

fs::path spool_link_of(const fs::path& trace) { return trace.native() + "-spool"; }

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}; !error && entry != fs::directory_iterator{};
       entry.increment(error)) {
    found.push_back(entry->path());
  }
  std::ranges::sort(found);
  return found;
}

SpoolFolder::SpoolFolder(std::size_t spool_bytes, const fs::path& trace) {
  std::vector<fs::path> parents = possible_parents();
  std::error_code unknown;
  for (const fs::path& parent : parents) {
    for (const fs::path& entry : files_in(parent)) {
      if (is_named_as_ours(entry) && !fs::is_symlink(entry, unknown)) clear_away(entry, false);
    }
  }
  std::ranges::stable_partition(parents, [&](const fs::path& parent) {
    const fs::space_info space = fs::space(parent, unknown);
    return !unknown && space.available / spool::share_of_free_space >= spool_bytes;
  });

  for (const fs::path& parent : parents) {
    std::string name = parent / name_pattern;
    const bool is_made = mkdtemp(name.data()) != nullptr;
    if (is_made) control_file_ = ControlFile::create(name, trace);
    if (control_file_) {
      path_ = name;
      link_ = spool_link_of(control_file_->trace());
      problem_.clear();
      return;
    }
    problem_ = "cannot make a folder for the spools in " + parent.string() + ": " +
               std::strerror(errno) + "; set TMPDIR";
    if (is_made) fs::remove_all(name, unknown);
  }
}

SpoolFolder::~SpoolFolder() {
  if (control_file_ && !is_left_) remove_with_link(path_, link_);
}

// Without the link, only `capture` and the finding of a leftover spool are lost.
void SpoolFolder::link_to_trace() {
  std::error_code ignored;
  const fs::path old = fs::read_symlink(link_, ignored);
  if (!control_file_ || old == path_) return;
  if (is_named_as_ours(old)) {
    clear_away(old, true);
    fs::remove(link_, ignored);
  }
  fs::create_directory_symlink(path_, link_, ignored);
}

void SpoolFolder::touch() const {
  if (control_file_) control_file_->touch();
}

}  // namespace stepscope::recorder
