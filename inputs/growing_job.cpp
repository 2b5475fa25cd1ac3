#include "inputs/growing_job.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <string>

#include "collector/recorder/files/numbered_traces.h"
#include "collector/recorder/spool/spool_folder.h"
#include "inputs/file_kinds.h"
#include "inputs/listing.h"
#include "trace/store/sqlite.h"

namespace stepscope::inputs {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds shortest_rest{1};
constexpr int rest_ratio = 3;
constexpr std::int64_t quick_bytes = 8'000'000;
// Rules need a few steps with detail, whatever they cost.
constexpr std::int64_t fewest_steps = 16;
constexpr std::int64_t most_steps = 20'000;

fs::path log_of(const fs::path& trace) {
  std::error_code unknown;
  return fs::canonical(trace, unknown) += "-wal";
}

// NFS would otherwise answer from what it has remembered for up to a minute.
struct statx status_of(const fs::path& file) {
  struct statx status{};
  statx(AT_FDCWD, file.c_str(), AT_STATX_FORCE_SYNC, STATX_MTIME | STATX_SIZE, &status);
  return status;
}

}  // namespace

// The latest of the files' times would not do: each host may stamp its own by its own clock.
std::size_t version_of(std::span<const fs::path> inputs) {
  std::string all;
  const auto add = [&](const fs::path& file) {
    // Readers themselves change these.
    if (file.filename().native().starts_with('.') || file.native().ends_with("-shm")) return;
    const struct statx status = status_of(file);
    all += std::to_string(status.stx_size) + ' ' + std::to_string(status.stx_mtime.tv_sec) + ' ' +
           std::to_string(status.stx_mtime.tv_nsec) + ' ';
  };
  for (const fs::path& input : inputs) {
    if (std::error_code unknown; fs::is_directory(input, unknown)) {
      std::ranges::for_each(recorder::files_in(input), add);
      continue;
    }
    auto files = inputs.size() == 1 ? recorder::numbered_traces_of(input)
                                    : std::map<std::int64_t, fs::path>{};
    files.emplace(0, input);
    for (const auto& [number, file] : files) {
      add(file);
      add(log_of(file));
    }
  }
  return std::hash<std::string>{}(all);
}

std::chrono::steady_clock::duration rest_after(std::chrono::steady_clock::duration reading) {
  return std::max<std::chrono::steady_clock::duration>(rest_ratio * reading, shortest_rest);
}

std::vector<fs::path> files_of(std::span<const fs::path> inputs) {
  std::vector<fs::path> files;
  for (const ListedFile& file : list_inputs(inputs).files) files.push_back(file.path);
  return files;
}

trace::StepRange steps_worth_reading(std::span<const fs::path> files) {
  std::int64_t bytes = 0;
  std::vector<fs::path> traces;
  for (const fs::path& file : files) {
    if (!is_plain_trace(file)) continue;
    traces.push_back(file);
    bytes += static_cast<std::int64_t>(status_of(file).stx_size + status_of(log_of(file)).stx_size);
  }
  if (bytes <= quick_bytes) return {};
  // The ranks keep pace with each other, so any one that has steps speaks for all.
  for (const fs::path& file : traces) {
    trace::Database database{file, trace::Database::Access::read_only};
    const std::int64_t latest = database.query_integer("SELECT max(number) FROM step");
    if (latest <= 0) continue;
    const std::string detailed = "SELECT DISTINCT number FROM step WHERE has_detail";
    const std::int64_t count = database.query_integer("SELECT count(*) FROM (" + detailed + ')');
    const std::int64_t wanted = std::max(count * quick_bytes / bytes, fewest_steps);
    const std::int64_t first =
        std::max(database.query_integer(detailed + " ORDER BY 1 DESC LIMIT 1 OFFSET " +
                                        std::to_string(wanted - 1)),
                 latest - most_steps);
    return first > 0 ? trace::StepRange{.first = first} : trace::StepRange{};
  }
  return {};
}

}  // namespace stepscope::inputs
