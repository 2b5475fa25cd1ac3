#include "viewer/model/follower.h"

#include "inputs/growing_job.h"
#include "inputs/job.h"

namespace stepscope::viewer {
namespace {

// In a wider view, the detail of a few steps would not show.
constexpr std::int64_t most_steps_in_view = 200;
constexpr std::size_t most_chosen_ranks = 8;

std::optional<std::int64_t> unread_step_in(const Focus& shown) {
  if (shown.tab != Tab::timeline || shown.view.is_moving()) return std::nullopt;
  const RankView& rank = shown.rank_view();
  const Interval time = rank.on_own_clock(shown.view.destination());
  const auto middle = rank.step_at(time.start_ns + time.duration_ns() / 2);
  if (!middle) return std::nullopt;
  const trace::Step& step = rank.linked.steps[*middle];
  const bool is_close = time.duration_ns() / most_steps_in_view <= step.duration_ns;
  return step.is_unread && is_close ? std::optional{step.number} : std::nullopt;
}

}  // namespace

Follower::Follower(Paths inputs)
    : inputs_{inputs::Job{std::move(inputs)}.paths()},
      can_read_again_{inputs::Job{inputs_}.can_be_read_again()} {}

// What the user has picked belongs to the document that is shown.
bool Follower::follows(const Focus& shown) const {
  return can_read_again_ && is_on && !shown.selected && !shown.range && !shown.evidence &&
         shown.document.is_live();
}

// A rank whose files have gone is tried only once.
bool Follower::wants_rank(const Focus& shown) const {
  return shown.wanted && (chosen_ranks_.empty() || chosen_ranks_.back() != shown.wanted->rank);
}

Loading::Result Follower::poll(const Focus& shown, Clock::time_point now) {
  if (loading_) {
    if (!loading_->is_done()) return {};
    Loading::Result result = abandon()->take();
    rests_until_ = now + inputs::rest_after(now - started_);
    is_on &= result.error.empty();
    if (is_for_detail_ || !result.document || follows(shown)) return result;
    read_version_.reset();
    return {};
  }
  const std::optional<std::int64_t> step = unread_step_in(shown);
  const bool wants_step = can_read_again_ && step && step != focus_step_;
  is_for_detail_ = wants_step || wants_rank(shown);
  if (!is_for_detail_ && (!follows(shown) || now < rests_until_)) return {};
  const std::size_t version = inputs::version_of(inputs_);
  if (!is_for_detail_ && version == read_version_) return {};

  if (wants_step) focus_step_ = step;
  if (wants_rank(shown)) chosen_ranks_.push_back(shown.wanted->rank);
  if (chosen_ranks_.size() > most_chosen_ranks) chosen_ranks_.pop_front();
  Loading::Wanted wanted{focus_step_, {chosen_ranks_.begin(), chosen_ranks_.end()}};
  wanted.ranks.insert(shown.rank_view().linked.events.rank);
  if (is_for_detail_) wanted.analyzed = shown.document.large_job;
  if (!wanted.analyzed) read_version_ = version;
  started_ = now;
  loading_ = std::make_unique<Loading>(inputs_, std::move(wanted));
  return {};
}

}  // namespace stepscope::viewer
