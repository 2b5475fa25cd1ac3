// What a trace has lost or never had, and what a reading of it passed over.
//
// Whoever notices a problem names its cause. The table in health.cpp says, for each cause, how
// severe it is and which evidence it leaves incomplete. Whoever would conclude something from the
// absence of events asks Health::gap_in first.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model/vocabulary.h"

namespace stepscope::trace {

enum class EvidenceKind : std::uint8_t {
  steps,      // How many there were, and how long each took.
  operators,  // All spans of the host.
  kernels,    // All work of a device.
  memory,
  compiles,
  counters,
  ranks,
  stacks,   // The samples of Python stacks.
  machine,  // The counters of the processes, the host and the GPUs.
};

template <>
struct Spellings<EvidenceKind> {
  static constexpr std::array names{"steps",    "operators", "kernels", "memory", "compiles",
                                    "counters", "ranks",     "stacks",  "machine"};
};

class EvidenceSet {
 public:
  constexpr EvidenceSet() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): one kind is a set of one.
  constexpr EvidenceSet(EvidenceKind kind) : bits_{1U << static_cast<unsigned>(kind)} {}
  constexpr EvidenceSet(std::initializer_list<EvidenceKind> kinds) {
    for (const EvidenceKind kind : kinds) bits_ |= EvidenceSet(kind).bits_;
  }
  static constexpr EvidenceSet all() {
    EvidenceSet set;
    set.bits_ = ~(~0U << count_of<EvidenceKind>);
    return set;
  }

  constexpr bool overlaps(EvidenceSet other) const { return (bits_ & other.bits_) != 0; }
  bool operator==(const EvidenceSet&) const = default;

 private:
  unsigned bits_ = 0;
};

enum class Severity : std::uint8_t {
  note,     // Nothing is lost.
  loss,     // Some evidence is missing.
  failure,  // The job itself ended badly.
};

template <>
struct Spellings<Severity> {
  static constexpr std::array names{"note", "loss", "failure"};
};

// The families of causes. Programs match these names in JSON and SQL, so the list is closed.
enum class HealthCode : std::uint8_t {
  repaired,
  truncated,
  invalid_time,
  missing_gpu_records,
  dropped,
  unfinished,
  impossible_time,
  unaligned,    // An input's place in the job, in time or among the ranks, is a guess.
  overlapping,  // Two inputs tell of the same thing, which counts once.
  omitted,      // A part of the recording was off, or cannot be read.
};

template <>
struct Spellings<HealthCode> {
  static constexpr std::array names{
      "repaired",   "truncated",       "invalid-time", "missing-gpu-records", "dropped",
      "unfinished", "impossible-time", "unaligned",    "overlapping",         "omitted"};
};

// In the order in which a report lists them.
enum class HealthCause : std::uint8_t {
  repaired_input,
  damaged_spool,
  file_cut_off,
  file_lost,  // Nothing is left of one of the job's files.
  outlived_command,
  unusable_times,
  kernels_missing,
  gpu_not_traced,
  damaged_records,
  damaged_memory_records,
  damaged_compile_records,
  spool_full,
  gpu_buffers_full,
  process_not_recorded,
  detail_removed,
  write_failed,
  // A process that fails takes the others down with it, so the likeliest origin comes first.
  crashed,  // By a fault of its own, such as SIGSEGV.
  killed,   // By SIGKILL, as when the machine is out of memory.
  exited_with_error,
  aborted,
  stopped,  // By any other signal.
  died,     // Its status is not known. issues_of() refines this where it is.
  still_recording,
  kernels_overlap,
  kernels_before_launch,
  clock_guessed,
  rank_guessed,
  repeated_input,
  restarted,          // The launcher started the ranks anew.
  part_not_recorded,  // It is not known which events that part would have given.
  operators_not_recorded,
  memory_not_recorded,
  compiles_not_recorded,
  collectives_not_recorded,  // Their groups and numbers, that is.
  unreadable_device,         // The input has the work of a device that no dialect knows.
  stacks_not_recorded,       // The process may not be read, or its Python is unknown.
  torn_stacks,               // They changed while they were read, or made no sense.
  machine_not_recorded,
  gpu_health_not_recorded,
  stacks_folded,
  counters_thinned,
  compiles_thinned,
  too_many_steps,
};

struct CauseFacts {
  HealthCause cause;
  std::string_view name;
  HealthCode code;
  Severity severity;
  EvidenceSet affects;
};

const CauseFacts& facts_of(HealthCause cause);

// For an issue that was saved. Older files name no cause, and newer ones may name one that this
// version lacks. The code and the message then decide, and in doubt more evidence counts as lost.
HealthCause cause_of(HealthCode code, std::string_view message, std::string_view cause_name = {});

struct HealthIssue {
  HealthCause cause = HealthCause::repaired_input;
  std::int64_t count = 0;
  std::string message;
  std::vector<std::int64_t> ranks;  // In a Health, those that have it, in order.

  HealthCode code() const { return facts_of(cause).code; }
  Severity severity() const { return facts_of(cause).severity; }
  bool operator==(const HealthIssue&) const = default;
};

// Issues of one cause are added up if their messages differ only in numbers, such as a process id.
// The first of those messages is kept.
void add_issue(std::vector<HealthIssue>& issues, const HealthIssue& issue);

// How much of the job a reading has seen. Steps are summed over ranks.
struct ReadCoverage {
  std::int64_t steps = 0;
  std::int64_t steps_with_detail = 0;  // In the trace. A budget or a schedule leaves fewer.
  std::int64_t unread_steps = 0;       // Of those, how many a sample passed over.
  std::int64_t missing_ranks = 0;      // Only the whole job's health knows of these.

  bool operator==(const ReadCoverage&) const = default;
};

// Why some evidence is not whole.
struct EvidenceGap {
  enum class Kind : std::uint8_t {
    lost,    // The trace lacks it.
    unread,  // The trace has it, but only a sample was read.
    missing_ranks,
  };

  Kind kind = Kind::lost;
  std::string why;                   // A clause for people.
  std::optional<HealthCause> cause;  // If it was lost.
};

// Of one rank or of the job.
struct Health {
  std::vector<HealthIssue> issues;  // By cause.
  ReadCoverage coverage;

  void add(const HealthIssue& issue);
  void add(const Health& other);

  // Nothing if all of that evidence is there. Of several gaps it gives the most severe loss, and
  // only then a sample or missing ranks. Steps that never had detail are no gap.
  std::optional<EvidenceGap> gap_in(EvidenceSet evidence = EvidenceSet::all()) const;
  bool is_whole(EvidenceSet evidence = EvidenceSet::all()) const { return !gap_in(evidence); }
  // Whether the given traces have lost nothing, however much of them was read.
  bool is_complete() const;

  bool operator==(const Health&) const = default;
};

}  // namespace stepscope::trace
