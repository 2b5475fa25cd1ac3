// A device that is nearly full or has run out, and the best way to need less of it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyzer/metrics/host/machine.h"
#include "analyzer/rules/echo.h"
#include "analyzer/rules/memory/memory_evidence.h"
#include "analyzer/units.h"
#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

// Of the device.
constexpr Threshold least_share{"memory-peak-share", 0.8};

// Whoever gives only a snapshot or a timeline is asking about memory.
bool shows_only_memory(const LinkedRank& rank) {
  return rank.events.facts.tool == trace::Tool::unknown && rank.events.gpu.empty() &&
         std::ranges::none_of(rank.events.spans, [&](const trace::Span& span) {
           return rank.site(span).kind == trace::Kind::op;
         });
}

std::string describe_holders(const MemorySample& level, const Holdings& holdings) {
  std::array words{"weights",   "optimizer state",        "batches", "temporaries", "activations",
                   "gradients", "backward's temporaries", "unknown"};
  static_assert(words.size() == trace::count_of<trace::Category>);
  if (share_of(holdings.unseen_bytes, level.bytes.back()) > 0.5)
    words.back() = "older blocks such as weights";
  std::vector<std::pair<std::int64_t, std::string_view>> parts;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (share_of(level.bytes[at], level.total_bytes) >= 0.1)
      parts.emplace_back(level.bytes[at], words.at(at));
  }
  std::ranges::sort(parts, std::ranges::greater{});
  std::vector<std::string> texts;
  texts.reserve(parts.size());
  for (const auto& [bytes, word] : parts)
    texts.push_back(fmt::format("{} {}", word, format_bytes(bytes)));
  return level.bytes.back() == level.total_bytes ? ""
                                                 : fmt::format(" ({})", fmt::join(texts, ", "));
}

std::string describe_need(const MemoryUse& use) {
  const std::int64_t needed = use.needed_bytes.value_or(0);
  if (const auto& failure = use.out_of_memory) {
    std::string text =
        fmt::format("A request for {} failed with {} in use on {}{}.",
                    format_bytes(failure->request.bytes), format_bytes(failure->level.total_bytes),
                    device_name(use), describe_holders(failure->level, failure->holdings));
    if (share_of(needed, failure->level.total_bytes + failure->request.bytes) > 1.02)
      text += fmt::format(" A whole step needs about {}.", format_bytes(needed));
    return text;
  }
  std::string text =
      fmt::format("The peak on {} is {}{}{}.", device_name(use), format_bytes(use.peak.total_bytes),
                  use.capacity_bytes ? " of " + format_bytes(*use.capacity_bytes) : "",
                  use.has_categories ? describe_holders(use.peak, use.at_peak) : "");
  if (share_of(needed, use.peak.total_bytes) > 1.02)
    text += fmt::format(" The optimizer's state is new, so the next step needs {}.",
                        format_bytes(needed));
  return text;
}

bool asks_for_most(const MemoryUse& use) {
  return use.out_of_memory &&
         use.out_of_memory->request.bytes > use.out_of_memory->level.total_bytes;
}

// Where no replay has found an option, what holds most is still the place to look.
void advise_without_option(const MemoryUse& use, Finding& finding) {
  const Holdings& held = use.out_of_memory ? use.out_of_memory->holdings : use.at_peak;
  const MemorySample& level = use.out_of_memory ? use.out_of_memory->level : use.peak;
  if (!held.by_line.empty()) finding.location = held.by_line.front().location;
  if (asks_for_most(use)) {
    finding.location = location_of(use.out_of_memory->request);
    finding.fix =
        "This one tensor is larger than all else together. Check its shape, or compute it in "
        "chunks.";
    return;
  }
  switch (
      static_cast<trace::Category>(std::ranges::max_element(level.bytes) - level.bytes.begin())) {
    case trace::Category::activation:
    case trace::Category::autograd_detail:
    case trace::Category::input:
      finding.fix = "Use a smaller batch, and add up the gradients of several.";
      break;
    case trace::Category::parameter:
    case trace::Category::gradient:
    case trace::Category::optimizer_state:
      finding.fix =
          "The model itself takes the room. Shard it over more devices, or train fewer of its "
          "weights.";
      break;
    default:
      finding.fix = finding.location.empty()
                        ? "The input does not show what made this memory. Record its history from "
                          "the start of the program, with stacks."
                        : "This line has made most of it. Drop its results sooner, or compute them "
                          "in chunks.";
  }
}

const char* title_of(const MemoryUse& use, bool is_full) {
  if (use.out_of_memory) return "The job ran out of memory";
  if (is_full) return "Memory is nearly full";
  return use.options.empty() ? "What holds the peak of memory" : "The peak of memory can be lower";
}

Finding describe(const MemoryUse& use, bool is_full) {
  Finding finding{.title = title_of(use, is_full),
                  .summary = describe_need(use),
                  .evidence = {{"device", device_name(use)}, {"peak_bytes", use.peak.total_bytes}},
                  .stops_the_job = use.out_of_memory.has_value()};
  const auto option = std::ranges::find(use.options, true, &MemoryOption::is_advised);
  if (option == use.options.end() ||
      (asks_for_most(use) && option->peak_bytes > use.usable_bytes)) {
    advise_without_option(use, finding);
  } else {
    finding.summary += ' ' + option->reason;
    finding.location = option->location;
    finding.fix = fmt::format(
        "{} The peak is then {}{}. Cost: {}.", option->fix, format_bytes(option->peak_bytes),
        use.out_of_memory && option->peak_bytes > use.usable_bytes ? ", which may still be too much"
                                                                   : "",
        option->cost_ns_per_step > 0
            ? "about " + format_duration(*option->cost_ns_per_step) + " a step"
            : option->cost);
    finding.assumption = "The allocations of the fullest step were replayed with this change.";
    finding.saving_bytes = option->saving_bytes;
    finding.evidence.emplace_back("option", option->name);
    finding.evidence.emplace_back("new_peak_bytes", option->peak_bytes);
  }
  if (use.out_of_memory && finding.location.empty())
    finding.location = location_of(use.out_of_memory->request);
  if (use.largest_batch) finding.evidence.emplace_back("largest_batch", *use.largest_batch);
  if (use.out_of_memory && use.largest_batch > 0)
    finding.summary += fmt::format(" As it is, a batch of about {} would fit, and this one has {}.",
                                   *use.largest_batch, *use.batch);
  return finding;
}

// On the host, the process holds much besides its tensors.
double fullness(const Subject& subject, const MemoryUse& use) {
  if (use.capacity_bytes) return share_of(use.peak.total_bytes, *use.capacity_bytes);
  const std::int64_t held =
      std::max(peak_of_process(subject.figures.host).value_or(0), use.peak.total_bytes);
  return use.usable_bytes ? share_of(held, held + *use.usable_bytes - use.peak.total_bytes) : 0;
}

// Linux fails no request at the limit of the host's memory. It sends SIGKILL.
bool was_killed(const LinkedRank& rank) {
  constexpr std::int64_t by_sigkill = 128 + 9;
  return std::ranges::any_of(rank.events.sources, [&](trace::SourceId id) {
    return rank.catalog.sources[id].exit_status == by_sigkill;
  });
}

// No smaller peak would have saved such a job.
bool was_stopped_by_leak(const Subject& subject) {
  const Verdict verdict = find_rule("memory-leak")->check(subject);
  const auto* leak = std::get_if<Diagnosis>(&verdict);
  return leak != nullptr && leak->finding.stops_the_job;
}

Verdict judge_device(const Subject& subject, const MemoryUse& use) {
  const bool is_full = fullness(subject, use) >= subject.thresholds[least_share];
  const bool is_asked = shows_only_memory(subject.rank) && use.peak.total_bytes > 0 &&
                        &use == subject.figures.memory.data();
  if (use.out_of_memory || is_full || is_asked) {
    Finding finding = describe(use, is_full);
    if (is_full && is_host_label(use.device) && was_killed(subject.rank)) {
      finding.title = "The job was killed with its memory nearly full";
      finding.stops_the_job = true;
    }
    if (use.out_of_memory && was_stopped_by_leak(subject)) explain_by("memory-leak", finding);
    return Diagnosis{std::move(finding)};
  }
  if (use.usable_bytes || is_host_label(use.device) || shows_only_memory(subject.rank))
    return Clean{};
  return NotChecked{"the trace does not tell the size of the device"};
}

Verdict check(const Subject& subject) { return judge_each_device(subject, judge_device); }

}  // namespace

Rule memory_peak_rule() {
  return {.name = "memory-peak",
          .needs = {Need::memory},
          .thresholds = {least_share},
          .check = check,
          .points_at = PointsAt::memory,
          .is_general = true};
}

}  // namespace stepscope::analyzer
