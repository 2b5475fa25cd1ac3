// What the readers of this folder give, and where they look.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/proc_file.h"
#include "trace/model/events.h"
#include "trace/model/machine_counters.h"

namespace stepscope::machine {

using Counter = trace::MachineCounter;
using Cores = std::bitset<4096>;

struct Reading {
  Counter counter{};
  double value = 0;
  std::int32_t gpu = trace::absent;
};

struct Readings : std::vector<Reading> {
  void add(Counter counter, double value) { push_back({counter, value}); }
  void add(Counter counter, std::optional<std::int64_t> value) {
    if (value) add(counter, static_cast<double>(*value));
  }
  void add(Counter counter, std::int64_t value) { add(counter, static_cast<double>(value)); }
};

// The kernel's files. Tests make up a root of their own.
class SystemFiles {
 public:
  explicit SystemFiles(std::string root = {}) : root_{std::move(root)} {}

  std::string path_of(const std::string& file) const { return root_ + file; }
  // Valid until the next read. No file stays open, since a large job has thousands of threads.
  std::string_view read(const std::string& file) { return ProcFile{path_of(file)}.read(buffer_); }

 private:
  std::string root_;
  std::string buffer_;
};

// Of a line such as "VmRSS:  1640 kB".
inline std::optional<std::int64_t> bytes_of_field(std::string_view text, std::string_view key) {
  const std::optional<std::int64_t> kib = number_at(proc_field(text, key));
  return kib && *kib < std::int64_t{1} << 48 ? std::optional{*kib << 10} : std::nullopt;
}

// The kernel's times in /proc/stat and the like come in hundredths of a second.
inline std::int64_t ns_of_ticks(std::optional<std::int64_t> ticks) {
  return std::min<std::int64_t>(ticks.value_or(0), std::int64_t{1} << 38) * 10'000'000;
}

}  // namespace stepscope::machine
