#include "collector/recorder/launch/record_block.h"

#include <csignal>
#include <exception>
#include <fstream>
#include <utility>

#include "collector/recorder/launch/folding.h"
#include "collector/recorder/launch/record_loop.h"

namespace stepscope::recorder {
namespace {

std::vector<std::string> command_of(pid_t pid) {
  std::ifstream file{"/proc/" + std::to_string(pid) + "/cmdline"};
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words.empty() ? std::vector<std::string>{"python"} : words;
}

}  // namespace

void record_block(const Block& block, RecordOptions options) {
  options.limits.check();
  options.command = command_of(block.pid);
  JobFiles files{options, "give force=True to replace it", block.number};
  TraceFile& file = files.file;
  SpoolFolder& folder = files.folder;
  file.claim();
  folder.link_to_trace();
  Folding folding{options};
  folding.start(file.moved_trace(), files.old_leftovers);

  bool has_begun = false;
  ProcessWatch::Fate fate;
  const auto wait_until = [&](std::chrono::steady_clock::time_point deadline) {
    if (!std::exchange(has_begun, true))
      block.begin(file.absolute_path(), job_variables(options, files));
    return fate = block.wait_until(deadline);
  };
  try {
    record_until_end(
        {.pid = block.pid, .front = block.pid, .wait_until = wait_until, .is_block = true}, files,
        options);
  } catch (const std::exception& error) {
    if (!has_begun) throw;
    options.tell_user(std::string{error.what()} + "; the program was not disturbed");
  }
  folder.remove();
  file.release();
  folding.finish(fate.was_asked_to_end ? SIGINT : 0);
}

}  // namespace stepscope::recorder
