// The process whose failure ended a job, told from those that it took along.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "trace/model/rank_set.h"
#include "trace/model/vocabulary.h"

namespace stepscope::analyzer {

struct Crash {
  enum class Cause : std::uint8_t {
    exception,
    signal,
    exit,        // With a status other than 0.
    early_exit,  // With 0, while others still needed it.
    died,        // The trace does not say of what.
    // With these two, the exception and its place are those of the first rank that noticed. The
    // suspects are to blame, and the crash has a rank only if there is just one.
    timeout,
    lost_peer,
  };

  bool is_noticed_only() const { return cause == Cause::timeout || cause == Cause::lost_peer; }

  Cause cause = Cause::died;
  std::optional<std::int64_t> rank;  // Empty for a launcher, and for a process that had none yet.
  std::string host;
  std::optional<std::int64_t> pid;
  bool is_launcher = false;
  bool is_assistant = false;  // The rank had started the process.
  std::optional<std::int64_t> loader_worker;
  std::int64_t steps = 0;                   // That the rank had finished.
  std::string exception;                    // Its type. The message is never recorded.
  std::optional<std::int64_t> exit_status;  // As a shell gives it.
  std::string location;
  std::string function;
  bool is_sampled = false;  // The location is where it was last seen, a moment before its end.
  trace::RankSet suspects;
  std::string suspects_location;  // Where the first of them was last seen.
  trace::RankSet victims;

  std::string summary;      // A sentence or two.
  std::string consequence;  // One on the victims, if there are any.
};

}  // namespace stepscope::analyzer

template <>
struct stepscope::trace::Spellings<stepscope::analyzer::Crash::Cause> {
  static constexpr std::array names{"exception", "signal",  "exit",     "early-exit",
                                    "died",      "timeout", "lost-peer"};
};
