// What collections, checkpoints and evaluation take of each step, with or without detail.
#pragma once

#include <span>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

struct PauseKind {
  std::int64_t trace::Step::* total_ns;
  Pauses LoopPauses::* pauses;
};

constexpr PauseKind collecting{&trace::Step::garbage_collection_ns, &LoopPauses::collections};
constexpr PauseKind saving{&trace::Step::checkpoint_ns, &LoopPauses::checkpoints};
constexpr PauseKind evaluating{&trace::Step::evaluation_ns, &LoopPauses::evaluations};

// Gives the steps the totals that their summaries lack, from the rank's pauses.
void fill_in_pauses(const LinkedRank& rank, std::span<trace::Step> run);

// Its time in checkpoints and evaluation, which is no part of the training step.
std::int64_t set_aside_ns(const trace::Step& step);

// How much longer the pauses make the step. Work that was queued before goes on during a pause, so
// that part of it costs nothing. A summary shows only what was queued when the step began.
std::int64_t lost_by_summary_ns(PauseKind kind, const trace::Step& step, const StepFacts& facts);
std::int64_t lost_ns(const LinkedRank& rank, PauseKind kind, const trace::Step& step);
// The same for one stretch of a pause, in a time with detail.
std::int64_t lost_ns(const LinkedRank& rank, const Interval& pause);

}  // namespace stepscope::analyzer
