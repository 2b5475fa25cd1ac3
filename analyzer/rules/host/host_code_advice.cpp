#include "analyzer/rules/host/host_code_advice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/units.h"
#include "dialects/pytorch/wrappers.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

constexpr std::size_t most_named = 3;

struct Cause {
  enum class Is : std::uint8_t { line, trainers_line, op, update, unseen };

  Is is = Is::line;
  std::string subject;  // For the title.
  std::string words;    // For the summary.
  std::string location;
  std::int64_t ns = 0;
};

Cause cause_of(const Culprit& line) {
  const bool is_trainers = line.own_location != line.location;
  const std::string& function = line.callee.empty() ? line.function : line.callee;
  return {is_trainers ? Cause::Is::trainers_line : Cause::Is::line,
          function.empty() ? "Python code" : function + "()", line.describe(), line.location,
          line.weight};
}

Cause cause_of(const HostCode::Unread& unread, const LinkedRank& rank) {
  const auto [time, inside, after] = unread.longest;
  Cause cause{.is = Cause::Is::unseen, .subject = "code between operators", .ns = unread.total_ns};
  if (inside == no_span) {
    const SpanIndex before = after == no_span ? no_span : outermost_operator(rank, after);
    cause.words = before == no_span
                      ? "the code at the start of a step"
                      : fmt::format("the code after {}", rank.name(rank.events.spans[before]));
    cause.location = rank.location(after);
    return cause;
  }
  const trace::Site& site = rank.site(rank.events.spans[inside]);
  if (site.kind == Kind::op || site.kind == Kind::backward) cause.is = Cause::Is::op;
  if (site.role == trace::Role::optimizer_step) cause.is = Cause::Is::update;
  cause.subject = cause.words = rank.catalog[site.name];
  cause.location = rank.location(inside);
  return cause;
}

std::vector<Cause> causes_of(const HostCode& code, const LinkedRank& rank) {
  std::vector<Cause> causes;
  for (const Culprit& line : code.lines.culprits()) causes.push_back(cause_of(line));
  for (const HostCode::Unread& unread : code.unread) {
    Cause cause = cause_of(unread, rank);
    const auto same = std::ranges::find(causes, cause.words, &Cause::words);
    if (same == causes.end()) {
      causes.push_back(std::move(cause));
    } else {
      same->ns += cause.ns;
    }
  }
  std::ranges::stable_sort(causes, std::ranges::greater{}, &Cause::ns);
  if (code.is_in_update && causes.front().is != Cause::Is::op)
    causes.front().is = Cause::Is::update;
  return causes;
}

std::string advise(const HostCode& code, const Cause& cause, const LinkedRank& rank) {
  constexpr Wording to_see_it{
      .pytorch = "Profile with with_stack=True, or run under stepscope record, to see the line.",
      .engine = "Put a Scope around parts of it, to see which one it is.",
      .neutral = "Name its parts with ranges, or run under stepscope record, to see what it is.",
      .recorded_pytorch = "Record with Python stacks, or for longer, to see the line."};
  if (2 * code.sharding_ns > code.total_ns)
    return "FSDP's hooks take this time, once for each unit. Shard fewer and larger modules.";
  if (2 * code.dispatch_ns > code.total_ns) {
    return "DTensor works out the layouts of each operator in Python. Compile the model, which "
           "does "
           "that once, or compute between the divided layers on to_local() tensors.";
  }
  switch (cause.is) {
    case Cause::Is::op:
      return "It runs on the CPU while the GPU waits. Move its tensors to the GPU, or do that work "
             "in the loader's workers.";
    case Cause::Is::update:
      return rank.has_gpu_work()
                 ? "The update runs on the host. Keep the optimizer's state on the GPU, sharded or "
                   "in 8 bits if it does not fit, or accumulate gradients to update less often."
                 : "The update spends its time outside operators. Use a fused optimizer, or "
                   "accumulate gradients to update less often.";
    case Cause::Is::unseen:
      return "Do that work less often, or ahead of time in another process. " +
             to_see_it.for_trace(rank);
    case Cause::Is::trainers_line:
      return "The trainer does this between steps. Turn that logger, callback or progress bar off, "
             "or have it run every so many steps.";
    case Cause::Is::line: break;
  }
  if (2 * code.storage_ns > code.total_ns) {
    return "It waits for storage. Read ahead or write behind on another thread, keep the file in "
           "memory or on a local disk, or do it less often.";
  }
  if (2 * (code.asleep_ns + code.storage_ns) > code.total_ns) {
    return "It does not compute, but waits: for a timer, a socket, a lock or another process. Do "
           "it "
           "less often, or on another thread so that training goes on.";
  }
  return "Do it once or every so many steps, or on whole arrays instead of in a Python loop. If it "
         "prepares data, move it into a loader's workers.";
}

}  // namespace

void HostCode::add(const Sample& sample, std::int64_t ns) {
  lines.add(sample.stack, ns);
  if (sample.state == trace::ThreadState::sleeping) asleep_ns += ns;
  if (sample.state == trace::ThreadState::waiting_for_storage) storage_ns += ns;
}

void HostCode::add_wrappers(const LinkedRank& rank, SpanIndex inside, std::int64_t ns) {
  using trace::Wrapper;
  if (rank.collectives.empty()) return;
  for (; inside != no_span; inside = rank.nesting.parent[inside]) {
    const auto [wrapper, duty] = pytorch::sign_of(rank.name(rank.events.spans[inside]));
    if (wrapper == Wrapper::fsdp1 || wrapper == Wrapper::fsdp2) {
      sharding_ns += ns;
      return;
    }
    if (duty == pytorch::Duty::dispatches ||
        (wrapper == Wrapper::tensor_parallel && duty == pytorch::Duty::serves)) {
      dispatch_ns += ns;
      return;
    }
  }
}

Finding describe(const HostCode& code, const LinkedRank& rank, double threshold) {
  const std::vector<Cause> causes = causes_of(code, rank);
  const Cause& first = causes.front();
  const auto each_step = [&](std::int64_t ns) { return format_duration(ns / code.steps); };
  const std::string_view unit = rank.steps.empty() ? "" : " a step";
  const double share = share_of(code.exposed_ns, code.steps_ns);

  std::vector<std::string> named;
  std::map<std::string, std::int64_t> ns_by_location;
  for (const Cause& cause : causes) {
    ns_by_location[cause.location] += cause.ns;
    if (named.empty() || (named.size() < most_named && 10 * cause.ns >= code.total_ns))
      named.push_back(fmt::format("{} in {}", each_step(cause.ns), cause.words));
  }
  const bool is_one = 10 * first.ns >= 8 * code.total_ns;
  const std::string summary = fmt::format(
      "{} for {} of {}: {}",
      rank.has_gpu_work() ? "The GPU waits for host code" : "No operator runs", format_share(share),
      rank.steps.empty() ? "the time" : "step time", fmt::join(named, "; "));
  return {.title = fmt::format("The loop spends {}{} in {}{}", each_step(code.total_ns), unit,
                               first.subject, is_one ? "" : " and other host code"),
          .summary = summary,
          .location = first.location,
          .fix = advise(code, first, rank),
          .assumption = "Assumes that this code no longer holds up the loop.",
          .evidence = {{"share_of_step_time", share},
                       {"exposed_ns", code.exposed_ns},
                       {"asleep_ns", code.asleep_ns},
                       {"storage_ns", code.storage_ns},
                       {"costliest", first.words},
                       {"costliest_ns", first.ns}},
          .places = weigh_places(ns_by_location, share, threshold),
          .observed_ns = code.total_ns};
}

}  // namespace stepscope::analyzer
