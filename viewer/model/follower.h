// Reads an open job again in the background: when its recorder has added to it, and when the user
// looks at steps of a long trace, or at ranks of a large job, that were passed over.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>

#include "viewer/model/focus.h"
#include "viewer/model/loading.h"

namespace stepscope::viewer {

class Follower {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Follower(Paths inputs);

  // Returns a document that should take the place of the one shown, or an error, or neither.
  Loading::Result poll(const Focus& shown, Clock::time_point now = Clock::now());
  bool is_reading() const { return loading_ != nullptr; }
  // Whether it has to be polled even if the user does nothing.
  bool is_busy(const Focus& shown) const {
    return is_reading() || follows(shown) || wants_rank(shown);
  }
  // Hands over what is being read, so that nobody has to wait for its thread.
  std::unique_ptr<Loading> abandon() { return std::move(loading_); }

  bool is_on = true;  // For a live trace.

 private:
  bool follows(const Focus& shown) const;
  bool wants_rank(const Focus& shown) const;

  Paths inputs_;
  bool can_read_again_;
  std::unique_ptr<Loading> loading_;
  std::optional<std::int64_t> focus_step_;
  std::deque<std::int64_t> chosen_ranks_;  // The latest last.
  bool is_for_detail_ = false;
  std::optional<std::size_t> read_version_;
  Clock::time_point started_;
  Clock::time_point rests_until_;
};

}  // namespace stepscope::viewer
