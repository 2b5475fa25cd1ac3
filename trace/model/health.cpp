#include "trace/model/health.h"

#include <algorithm>
#include <utility>

namespace stepscope::trace {
namespace {

using Cause = HealthCause;
using Code = HealthCode;
using enum EvidenceKind;
using enum Severity;

constexpr EvidenceSet nothing;
constexpr EvidenceSet everything = EvidenceSet::all();
constexpr EvidenceSet events{operators, kernels, memory, compiles, counters};
// Compiles and counters are kept for every step, and are read whole.
constexpr EvidenceSet detail{operators, kernels, memory};

// clang-format off
constexpr auto causes = std::to_array<CauseFacts>({
    {Cause::repaired_input,          "repaired-input",          Code::repaired,            note,    nothing},
    {Cause::damaged_spool,           "damaged-spool",           Code::repaired,            loss,    events},
    {Cause::file_cut_off,            "file-cut-off",            Code::truncated,           loss,    everything},
    {Cause::file_lost,               "file-lost",               Code::truncated,           loss,    everything},
    {Cause::outlived_command,        "outlived-command",        Code::truncated,           loss,    everything},
    {Cause::unusable_times,          "unusable-times",          Code::invalid_time,        loss,    kernels},
    {Cause::kernels_missing,         "kernels-missing",         Code::missing_gpu_records, loss,    kernels},
    {Cause::gpu_not_traced,          "gpu-not-traced",          Code::missing_gpu_records, loss,    kernels},
    {Cause::damaged_records,         "damaged-records",         Code::dropped,             loss,    events},
    {Cause::damaged_memory_records,  "damaged-memory-records",  Code::dropped,             loss,    memory},
    {Cause::damaged_compile_records, "damaged-compile-records", Code::dropped,             loss,    compiles},
    {Cause::spool_full,              "spool-full",              Code::dropped,             loss,    events},
    {Cause::gpu_buffers_full,        "gpu-buffers-full",        Code::dropped,             loss,    kernels},
    {Cause::process_not_recorded,    "process-not-recorded",    Code::dropped,             loss,    everything},
    {Cause::detail_removed,          "detail-removed",          Code::dropped,             loss,    detail},
    {Cause::write_failed,            "write-failed",            Code::dropped,             loss,    everything},
    {Cause::crashed,                 "crashed",                 Code::unfinished,          failure, everything},
    {Cause::killed,                  "killed",                  Code::unfinished,          failure, everything},
    {Cause::exited_with_error,       "exited-with-error",       Code::unfinished,          failure, everything},
    {Cause::aborted,                 "aborted",                 Code::unfinished,          failure, everything},
    {Cause::stopped,                 "stopped",                 Code::unfinished,          failure, everything},
    {Cause::died,                    "died",                    Code::unfinished,          failure, everything},
    {Cause::still_recording,         "still-recording",         Code::unfinished,          loss,    everything},
    {Cause::kernels_overlap,         "kernels-overlap",         Code::impossible_time,     note,    nothing},
    {Cause::kernels_before_launch,   "kernels-before-launch",   Code::impossible_time,     note,    nothing},
    {Cause::clock_guessed,           "clock-guessed",           Code::unaligned,           note,    nothing},
    {Cause::rank_guessed,            "rank-guessed",            Code::unaligned,           note,    nothing},
    {Cause::repeated_input,          "repeated-input",          Code::overlapping,         note,    nothing},
    {Cause::restarted,               "restarted",               Code::overlapping,         note,    nothing},
    {Cause::part_not_recorded,       "part-not-recorded",       Code::omitted,             loss,    events},
    {Cause::operators_not_recorded,  "operators-not-recorded",  Code::omitted,             loss,    {operators, memory}},
    {Cause::memory_not_recorded,     "memory-not-recorded",     Code::omitted,             loss,    memory},
    {Cause::compiles_not_recorded,   "compiles-not-recorded",   Code::omitted,             loss,    compiles},
    {Cause::collectives_not_recorded, "collectives-not-recorded", Code::omitted,           loss,    ranks},
    {Cause::unreadable_device,       "unreadable-device",       Code::omitted,             loss,    kernels},
    {Cause::stacks_not_recorded,     "stacks-not-recorded",     Code::omitted,             note,    nothing},
    {Cause::torn_stacks,             "torn-stacks",             Code::repaired,            note,    nothing},
    {Cause::machine_not_recorded,    "machine-not-recorded",    Code::omitted,             note,    nothing},
    {Cause::gpu_health_not_recorded, "gpu-health-not-recorded", Code::omitted,             note,    nothing},
    {Cause::stacks_folded,           "stacks-folded",           Code::omitted,             note,    nothing},
    {Cause::counters_thinned,        "counters-thinned",        Code::omitted,             loss,    counters},
    {Cause::compiles_thinned,        "compiles-thinned",        Code::omitted,             loss,    compiles},
    {Cause::too_many_steps,          "too-many-steps",          Code::omitted,             loss,    steps},
});
// clang-format on

static_assert(std::ranges::all_of(causes, [](const CauseFacts& facts) {
  return &facts == &causes.at(static_cast<std::size_t>(facts.cause));
}));

// Format 1 and the probe tell a cause only in words. The first row of the code whose words are in
// the message decides, so each code ends with a row that has none.
constexpr auto wordings = std::to_array<std::pair<Cause, std::string_view>>({
    {Cause::damaged_spool, " spool were skipped"},
    {Cause::damaged_spool, "the head of its spool"},
    {Cause::repaired_input, ""},
    {Cause::file_lost, " before any event"},
    {Cause::outlived_command, " when the command ended"},
    {Cause::file_cut_off, ""},
    {Cause::unusable_times, ""},
    {Cause::gpu_not_traced, "could not be traced"},
    {Cause::kernels_missing, ""},
    {Cause::process_not_recorded, " recorded: "},
    {Cause::process_not_recorded, "could not be recovered"},
    {Cause::process_not_recorded, "later processes are missing"},
    {Cause::spool_full, "events came faster"},
    {Cause::write_failed, "could not be written"},
    // Format 1 added later losses of a code to the first message, so these are never narrowed.
    {Cause::damaged_records, ""},
    {Cause::still_recording, "the recording is still running"},
    {Cause::still_recording, "could not be written"},
    {Cause::exited_with_error, " exited with status "},
    {Cause::died, ""},
    {Cause::kernels_before_launch, "before its launch"},
    {Cause::kernels_overlap, ""},
    {Cause::rank_guessed, " names no rank"},
    {Cause::rank_guessed, " count as rank "},
    {Cause::clock_guessed, ""},
    {Cause::repeated_input, ""},
    {Cause::part_not_recorded, "; "},  // Format 1 joined several omissions.
    {Cause::operators_not_recorded, "operators and memory are not recorded"},
    {Cause::operators_not_recorded, "operators are not recorded"},
    {Cause::memory_not_recorded, " memory is not recorded"},
    {Cause::memory_not_recorded, "a block of memory is missing"},
    {Cause::memory_not_recorded, "stopped recording CUDA memory"},
    {Cause::memory_not_recorded, "stopped recording the categor"},
    {Cause::compiles_not_recorded, "stopped recording torch.compile"},
    {Cause::compiles_not_recorded, "stopped recording graph breaks"},
    {Cause::compiles_not_recorded, "stopped recording the compiling"},
    {Cause::collectives_not_recorded, "collectives are not recorded"},
    {Cause::collectives_not_recorded, "stopped recording collectives"},
    {Cause::counters_thinned, "counters keep fewer values"},
    {Cause::compiles_thinned, "the latest compiles"},
    {Cause::too_many_steps, "steps are too many"},
    {Cause::part_not_recorded, ""},
});

// A job can report any number of omissions, each in its own words.
constexpr std::ptrdiff_t most_messages_of_a_cause = 8;

// The numbers that say how a process ended stay.
std::string without_numbers(std::string_view message) {
  std::string words;
  bool keeps_number = false;
  for (const char each : message) {
    const bool is_digit = each >= '0' && each <= '9';
    if (is_digit && !keeps_number) continue;
    words += each;
    if (!is_digit) keeps_number = words.ends_with("status ") || words.ends_with("signal ");
  }
  return words;
}

// Returns the issue that a new one is added to, if any.
HealthIssue* find_alike(std::vector<HealthIssue>& issues, const HealthIssue& added) {
  HealthIssue* last = nullptr;
  std::ptrdiff_t count = 0;
  for (HealthIssue& known : issues) {
    if (known.cause != added.cause) continue;
    if (known.message == added.message ||
        without_numbers(known.message) == without_numbers(added.message)) {
      return &known;
    }
    last = &known;
    ++count;
  }
  return count < most_messages_of_a_cause ? nullptr : last;
}

}  // namespace

const CauseFacts& facts_of(HealthCause cause) { return causes.at(static_cast<std::size_t>(cause)); }

HealthCause cause_of(HealthCode code, std::string_view message, std::string_view cause_name) {
  const auto* const named = std::ranges::find(causes, cause_name, &CauseFacts::name);
  if (named != causes.end()) return named->cause;
  for (const auto& [cause, words] : wordings) {
    if (facts_of(cause).code == code && message.find(words) != std::string_view::npos) return cause;
  }
  return Cause::damaged_records;
}

void add_issue(std::vector<HealthIssue>& issues, const HealthIssue& issue) {
  HealthIssue* const known = find_alike(issues, issue);
  if (known == nullptr) {
    issues.push_back(issue);
    return;
  }
  known->count += issue.count;
  for (const std::int64_t rank : issue.ranks) {
    const auto place = std::ranges::lower_bound(known->ranks, rank);
    if (place == known->ranks.end() || *place != rank) known->ranks.insert(place, rank);
  }
}

void Health::add(const HealthIssue& issue) {
  add_issue(issues, issue);
  std::ranges::stable_sort(issues, {}, &HealthIssue::cause);
}

void Health::add(const Health& other) {
  for (const HealthIssue& issue : other.issues) add(issue);
  coverage.steps += other.coverage.steps;
  coverage.steps_with_detail += other.coverage.steps_with_detail;
  coverage.unread_steps += other.coverage.unread_steps;
  coverage.missing_ranks = std::max(coverage.missing_ranks, other.coverage.missing_ranks);
}

std::optional<EvidenceGap> Health::gap_in(EvidenceSet evidence) const {
  const HealthIssue* worst = nullptr;
  for (const HealthIssue& issue : issues) {
    if (!facts_of(issue.cause).affects.overlaps(evidence)) continue;
    if (worst == nullptr || issue.severity() > worst->severity()) worst = &issue;
  }
  if (worst != nullptr) return EvidenceGap{EvidenceGap::Kind::lost, worst->message, worst->cause};
  if (coverage.unread_steps > 0 && evidence.overlaps(detail)) {
    return EvidenceGap{EvidenceGap::Kind::unread,
                       "the detail of " + std::to_string(coverage.unread_steps) + " of " +
                           std::to_string(coverage.steps_with_detail) + " steps was not read"};
  }
  if (coverage.missing_ranks > 0 && evidence.overlaps(ranks)) {
    return EvidenceGap{
        EvidenceGap::Kind::missing_ranks,
        "there is no trace of " + std::to_string(coverage.missing_ranks) + " of the job's ranks"};
  }
  return std::nullopt;
}

bool Health::is_complete() const {
  return std::ranges::all_of(issues,
                             [](const HealthIssue& issue) { return issue.severity() == note; });
}

}  // namespace stepscope::trace
