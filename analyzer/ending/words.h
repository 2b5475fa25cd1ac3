#pragma once

#include <cstdint>
#include <optional>

#include "analyzer/ending/crash.h"

namespace stepscope::analyzer {

// The signal that a shell's exit status stands for.
std::optional<int> signal_of(std::int64_t exit_status);

struct CrashSetting {
  bool has_ranks = false;  // More than one.
  bool has_hosts = false;  // The same.
  bool lacks_ranks = false;
};

// Writes its summary and its consequence.
void put_into_words(Crash& crash, const CrashSetting& setting);

}  // namespace stepscope::analyzer
