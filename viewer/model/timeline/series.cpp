#include "viewer/model/timeline/series.h"

#include "viewer/model/timeline/sorted_times.h"

namespace stepscope::viewer {

inline void Series::Node::include(const Node& other) {
  if (other.low < low || (other.low == low && other.at.lowest < at.lowest)) {
    low = other.low;
    at.lowest = other.at.lowest;
  }
  if (other.high > high || (other.high == high && other.at.highest < at.highest)) {
    high = other.high;
    at.highest = other.at.highest;
  }
}

inline Series::Node Series::node(std::size_t level, std::size_t index) const {
  if (level > 0) return upper_levels_[level - 1][index];
  const auto sample = static_cast<std::uint32_t>(index);
  return {values_[index], values_[index], {sample, sample}};
}

Series::Node Series::merge(std::size_t level, std::size_t first, std::size_t end, Node into) const {
  for (std::size_t index = first; index < end; ++index) into.include(node(level, index));
  return into;
}

void Series::append(std::int64_t time_ns, double value) {
  times_ns_.push_back(time_ns);
  values_.push_back(value);
  for (std::size_t level = 0, count = size(); count % fan_out == 0; ++level, count /= fan_out) {
    const Node parent = merge(level, count - fan_out, count - 1, node(level, count - 1));
    if (level == upper_levels_.size()) upper_levels_.emplace_back();
    upper_levels_[level].push_back(parent);
  }
}

std::optional<std::size_t> Series::sample_at(std::int64_t time_ns) const {
  const std::size_t count = count_earlier(times_ns_, time_ns + 1);
  return count == 0 ? std::nullopt : std::optional{count - 1};
}

// The samples from `inside` to before `after` were taken in a stretch that begins at `start_ns`.
std::optional<Series::Extremes> Series::extremes_from(std::int64_t start_ns, std::size_t inside,
                                                      std::size_t after) const {
  const bool inherits = inside > 0 && (inside == after || times_ns_[inside] > start_ns);
  if (!inherits && inside == after) return std::nullopt;
  return extremes_of(inherits ? inside - 1 : inside, after);
}

std::optional<Series::Extremes> Series::extremes_in(const Interval& time) const {
  return extremes_from(time.start_ns, count_earlier(times_ns_, time.start_ns),
                       count_earlier(times_ns_, time.end_ns));
}

std::vector<std::optional<Series::Extremes>> Series::extremes_in(
    std::span<const Interval> times) const {
  std::vector<std::int64_t> ends_ns;
  ends_ns.reserve(times.size());
  for (const Interval& time : times) ends_ns.push_back(time.end_ns);
  const std::vector<std::size_t> after = count_earlier(times_ns_, ends_ns);
  std::vector<std::optional<Extremes>> found;
  found.reserve(times.size());
  for (std::size_t at = 0; at < times.size(); ++at) {
    const std::int64_t start_ns = times[at].start_ns;
    const bool follows = at > 0 && ends_ns[at - 1] == start_ns;
    const std::size_t inside = follows ? after[at - 1] : count_earlier(times_ns_, start_ns);
    found.push_back(extremes_from(start_ns, inside, after[at]));
  }
  return found;
}

Series::Extremes Series::extremes_of(std::size_t first, std::size_t end) const {
  Node found = node(0, first);
  for (std::size_t level = 0; first < end; ++level) {
    const std::size_t first_group = (first + fan_out - 1) / fan_out;
    const std::size_t end_group = end / fan_out;
    if (first_group >= end_group) return merge(level, first, end, found).at;
    found = merge(level, first, first_group * fan_out, found);
    found = merge(level, end_group * fan_out, end, found);
    first = first_group;
    end = end_group;
  }
  return found.at;
}

}  // namespace stepscope::viewer
