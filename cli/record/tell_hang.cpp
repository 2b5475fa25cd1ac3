#include "cli/record/tell_hang.h"

#include <iostream>

#include "analyzer/hang/solver.h"
#include "collector/recorder/files/job_traces.h"
#include "outline/hang.h"
#include "trace/store/reader.h"

namespace stepscope::cli {

// It reads no events, so the size of the traces does not matter.
int tell_hang(const std::filesystem::path& trace) {
  std::vector<trace::Source> sources;
  for (const std::filesystem::path& each : recorder::traces_of_job(trace))
    std::ranges::move(trace::sources_in_trace(each), std::back_inserter(sources));
  const std::optional<analyzer::Hang> hang = analyzer::find_hang(std::move(sources));
  if (!hang) return 1;
  // One write, so that the job's own lines do not come between ours.
  std::string text;
  for (const std::string& line : outline::hang_lines(*hang)) text += "stepscope: " + line + '\n';
  std::cerr << text;
  return 0;
}

}  // namespace stepscope::cli
