// The control file of a recording: which steps are to have detail. The recorder and `stepscope
// capture` write it, and each probe reads it at the end of each step. It goes by step numbers
// alone, so that ranks line up with no word between them.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <iterator>

namespace stepscope::spool {

// In the spools' folder.
constexpr const char* control_name = "control";
// "stepct" and the version of this layout.
constexpr std::uint64_t control_magic = 0x7374'6570'6374'0002;

enum class Detail : std::uint8_t {
  off,
  warmup,  // All the work of recording is done, and its result thrown away.
  on,
};

// In steps, as torch.profiler.schedule has them.
struct Schedule {
  std::int64_t skip_first = 0;
  std::int64_t wait = 0;
  std::int64_t warmup = 0;
  std::int64_t active = 0;  // 0 for no schedule.
  std::int64_t repeat = 0;  // 0 for ever.

  std::int64_t cycle() const { return wait + warmup + active; }

  Detail detail_of(std::int64_t step) const {
    if (active <= 0 || cycle() <= 0) return Detail::on;
    if (step < skip_first || (repeat > 0 && (step - skip_first) / cycle() >= repeat))
      return Detail::off;
    const std::int64_t place = (step - skip_first) % cycle();
    if (place < wait) return Detail::off;
    return place < wait + warmup ? Detail::warmup : Detail::on;
  }
};

// One word, so that no probe sees half of it.
struct Request {
  static constexpr std::int64_t most_steps = (1 << 24) - 1;
  static constexpr std::int64_t latest_first = (std::int64_t{1} << 39) - 1;

  static Request of(std::int64_t first, std::int64_t steps) { return {first << 24 | steps}; }
  std::int64_t first() const { return bits >> 24; }
  std::int64_t end() const { return first() + (bits & most_steps); }

  std::int64_t bits = 0;
};

struct Plan {
  static constexpr std::uint32_t whole_share = 1 << 16;
  static constexpr std::int64_t window_steps = 4;
  static constexpr std::int64_t never = INT64_MAX;
  // With any share but 0, so many steps open a run with detail: its warm-up, and enough for a
  // verdict.
  static constexpr std::int64_t opening_steps = 3 * window_steps;

  bool is_limited() const { return schedule.active > 0 || has_budget; }

  // `first_step` is that of the recording, from which schedule and share count.
  Detail detail_of(std::int64_t step, std::int64_t first_step = 0) const {
    const auto asks_for_it = [step](const Request& each) {
      return step >= each.first() && step < each.end();
    };
    if (std::ranges::any_of(requests, asks_for_it)) return Detail::on;
    return is_in_share(step - first_step) ? schedule.detail_of(step - first_step) : Detail::off;
  }

  // Reversing the bits of a window's number spreads any share evenly, and makes a smaller share
  // part of a larger. So the recorders of several machines agree as far as they can. Each bit is
  // also flipped by a hash of those above it, which keeps both properties. Otherwise every window
  // would hold what a loop does once in 256 steps, or none would.
  bool is_in_share(std::int64_t step) const {
    const std::uint32_t limit = step < change_step.load() ? share.load() : changed_share.load();
    if (step < opening_steps || limit >= whole_share) return limit > 0;
    const auto window = static_cast<std::uint64_t>(step / window_steps);
    std::uint32_t place = 0;
    for (unsigned bit = 0; bit < 16 && place < limit; ++bit) {
      std::uint64_t hash = ((window >> (bit + 1)) * 16 + bit + 1) * 0x9E37'79B9'7F4A'7C15;
      hash = (hash ^ hash >> 32) * 0xD6E8'FEB8'6659'FD93;
      place |= static_cast<std::uint32_t>((window >> bit & 1) ^ hash >> 63) << (15 - bit);
    }
    return place < limit;
  }

  // From that very step on, whenever each recorder of the job gets round to saying so.
  void change_share(std::uint32_t from, std::uint32_t to, std::int64_t step) {
    if (share == from && changed_share == to && change_step == step) return;
    share = from;
    change_step = never;
    changed_share = to;
    change_step = step;
  }

  Schedule schedule;
  bool has_budget = false;
  std::atomic<std::uint32_t> share{whole_share};  // Of the steps.
  std::atomic<std::uint32_t> changed_share{0};
  std::atomic<std::int64_t> change_step{never};
  std::atomic<Request> requests[32];
};

struct Control {
  void add_request(Request request) {
    if (request.end() > request.first())
      plan.requests[request_count++ % std::size(plan.requests)] = request;
  }

  std::uint64_t magic = control_magic;
  Plan plan;
  std::atomic<std::uint32_t> request_count{0};
  // What the recorder saw at its latest poll.
  std::atomic<std::uint64_t> polls{0};
  std::atomic<std::int64_t> steps_done{0};
  std::atomic<std::int64_t> steps_committed{0};
  std::atomic<std::int64_t> step_ns{0};
  char trace[4096]{};  // Its absolute path.
};

static_assert(std::atomic<Request>::is_always_lock_free);

}  // namespace stepscope::spool
