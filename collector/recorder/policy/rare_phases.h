// Gets detail once for what a loop does only now and then: an evaluation, a checkpoint, or a long
// step that keeps a beat, such as one with a rollout.
//
// Windows would hit those only by luck, and some faults are in nothing else. A step has detail from
// its start or not at all, so each is foretold from the steps at which it came before.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include "collector/probe/spool/control.h"
#include "trace/model/events.h"

namespace stepscope::recorder {

class RarePhases {
 public:
  // Takes the steps of one process in order, and may return later ones to give detail to.
  // `can_afford` is asked about the time that those will take.
  std::optional<spool::Request> see(const trace::Step& step,
                                    const std::function<bool(std::int64_t)>& can_afford);

 private:
  struct Phase {
    bool needs_beat = false;  // It may as well be a hiccup of the machine.
    bool has_had_detail = false;
    std::int64_t latest_step = 0;
    std::int64_t distance = 0;  // From the one before.
    int attempts = 0;
  };

  std::array<Phase, 3> phases_{{{}, {}, {.needs_beat = true}}};
  std::int64_t usual_ns_ = 0;
};

}  // namespace stepscope::recorder
