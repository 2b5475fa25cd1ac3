#include "collector/sampler/growth_meter.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stepscope::sampler {
namespace {

constexpr std::int64_t stretch_ns = 100'000'000;
constexpr std::int64_t least_rise_bytes = 256 << 10;
constexpr std::int64_t lasting_ns = 2'000'000'000;
// A process that has shrunk may grow again below its old size.
constexpr std::int64_t forgetting_ns = 20'000'000'000;
constexpr std::size_t most_stacks = 4096;
constexpr double fading = 0.97;

}  // namespace

void GrowthMeter::see(std::int64_t now_ns, std::int64_t bytes) {
  if (bytes < std::exchange(last_bytes_, bytes)) {
    falling_until_ns_ = now_ns + lasting_ns;
    for (Followed& each : followed_) {
      if (now_ns <= each.until_ns)
        each.moment.after_bytes = std::min(each.moment.after_bytes, bytes);
    }
  }
  least_bytes_ = std::min(least_bytes_, bytes);
  if (now_ns < stretch_end_ns_) return;
  if (least_bytes_ >= highest_least_bytes_ + least_rise_bytes) {
    growing_until_ns_ = now_ns + lasting_ns;
    highest_least_bytes_ = least_bytes_;
  } else if (now_ns / forgetting_ns != (stretch_end_ns_ - stretch_ns) / forgetting_ns ||
             least_bytes_ < highest_least_bytes_ / 4 * 3) {
    highest_least_bytes_ = std::min(highest_least_bytes_, least_bytes_);
  }
  least_bytes_ = unknown;
  stretch_end_ns_ = now_ns + stretch_ns;
}

std::int64_t GrowthMeter::follow(Moment moment, std::int64_t until_ns) {
  moment.number = ++numbers_;
  watched_until_ns_ = until_ns;
  followed_.push_back({.moment = moment,
                       .until_ns = until_ns,
                       .grown_bytes = moment.after_bytes - moment.before_bytes});
  return moment.number;
}

void GrowthMeter::hold(std::int64_t number, Sample sample) {
  std::ranges::lower_bound(followed_, number, {}, [](const Followed& each) {
    return each.moment.number;
  })->sample = std::move(sample);
}

void GrowthMeter::release(std::int64_t now_ns, std::vector<Sample>& samples) {
  const auto is_settled = [&](const Followed& each) {
    return each.sample.stack != nullptr && each.until_ns < now_ns;
  };
  for (const Followed& each : followed_) {
    if (!is_settled(each)) continue;
    trace::StackSample& row = samples.emplace_back(each.sample).row;
    const Moment& moment = each.moment;
    const auto kept =
        static_cast<double>(std::max<std::int64_t>(moment.after_bytes - moment.before_bytes, 0));
    if (by_stack_.size() > most_stacks) by_stack_.clear();
    Totals& totals = by_stack_[std::hash<std::string>{}(*each.sample.stack)];
    totals.grown_bytes = totals.grown_bytes * fading + static_cast<double>(each.grown_bytes);
    totals.kept_bytes = totals.kept_bytes * fading + kept;
    row.growth_bytes = std::llround(kept * totals.kept_bytes / totals.grown_bytes *
                                    static_cast<double>(row.weight_ns) / moment.length_ns);
  }
  std::erase_if(followed_, is_settled);
}

}  // namespace stepscope::sampler
