// Copies from pinned memory that are as fast as they can be, but during which the GPU computes
// nothing.
#include <fmt/format.h>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/gpu/call_names.h"

namespace stepscope::analyzer {
namespace {

// Of step time.
constexpr Threshold least_share{"exposed-copy-share", 0.15};

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  Places places{rank};
  std::vector<GpuIndex> copies;
  std::vector<Interval> times;
  std::int64_t bytes = 0;
  for (const GpuIndex at : steady_uploads(rank)) {
    const trace::GpuEvent& copy = rank.events.gpu[at];
    if (classify_copy(rank.name(copy)).is_pageable.value_or(false)) continue;
    copies.push_back(at);
    times.push_back(interval_of(copy));
    bytes += std::clamp<std::int64_t>(rank.catalog[copy.arguments].bytes, 0, most_bytes_of_a_copy);
    places.add(issuer_of(rank, at), copy.duration_ns);
  }
  const std::int64_t exposed_ns =
      (Coverage{std::move(times)} & rank.paced).overlap_ns(rank.activity[Part::copy]);
  const double share = share_of(exposed_ns, rank.paced.total_ns());
  if (exposed_ns == 0 || share < subject.thresholds[least_share]) return Clean{};

  const bool can_hide = exposed_ns <= rank.activity[Part::compute].overlap_ns(rank.paced);
  Edit edit;
  for (const GpuIndex at : copies) edit.scale_gpu(at, can_hide ? 0 : 0.5);
  return Diagnosis{
      {.title = "The GPU waits for copies from the host",
       .summary =
           fmt::format("Nothing overlaps them for {} ({}){}",
                       per_step(rank, exposed_ns, format_duration), format_share(share),
                       bytes > 0 ? ", and they move " + per_step(rank, bytes, format_bytes) : ""),
       .location = places.costliest(),
       .fix = can_hide ? "Copy what comes next on a second stream, while the GPU computes."
                       : "They take longer than all compute, so no overlap can hide them. Send "
                         "fewer bytes: keep "
                         "what is used again on the GPU, or send it in a narrower type.",
       .assumption = can_hide ? "Assumes that compute then hides them."
                              : "Assumes that half as many bytes are sent.",
       .evidence = {{"copies", std::ssize(copies)}, {"share_of_step_time", share}},
       .places = places.weighed(share, subject.thresholds[least_share]),
       .observed_ns = exposed_ns,
       .doubt = can_hide ? std::nullopt : std::optional{Doubt{0.5, 2}}},
      std::move(edit)};
}

}  // namespace

Rule exposed_copy_rule() {
  return {.name = "exposed-copy",
          .needs = {Need::detail, Need::gpu_work},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
