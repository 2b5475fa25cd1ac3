// As a Python of the job starts or forks, stepscope/_announce.py leaves a file in a folder that a
// variable names. Its text also stays in the Python's memory, at an address that the file gives.
// While it is found there, the pid is still that Python: no exec, no other process with that pid,
// and no pid from another namespace.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "collector/sampler/interpreter.h"
#include "collector/sampler/sample.h"

namespace stepscope::sampler {

constexpr const char* folder_variable = "STEPSCOPE_PYTHONS_FOLDER";

struct Announcement {
  Python python;
  PythonAddresses addresses;
  std::string own_folder;  // Of stepscope's package, with the slash.
  std::string text;
  Address text_address = 0;

  bool is_in(Memory& memory) const { return memory.bytes_at(text_address, text.size()) == text; }
};

// "ADDRESS PID START IS_FORKED VERSION RUNTIME CODE_TYPE FOLDER". The text is all but the first.
std::optional<Announcement> parse_announcement(std::string_view line);

// The nearest first. Empty if the process is gone.
std::vector<pid_t> ancestors_of(pid_t pid);

// Reads and removes the files, oldest first.
std::vector<Announcement> take_announcements(const std::filesystem::path& folder);

}  // namespace stepscope::sampler
