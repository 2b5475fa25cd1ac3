#include "trace/model/rank_set.h"

#include <algorithm>

#include "base/parse_number.h"
#include "base/text.h"

namespace stepscope::trace {

RankSet::RankSet(std::vector<std::int64_t> ranks) {
  std::ranges::sort(ranks);
  for (const std::int64_t rank : ranks) append({rank});
}

void RankSet::append_one(std::int64_t rank) {
  if (runs_.empty()) {
    runs_.push_back({rank});
    return;
  }
  Run& latest = runs_.back();
  const std::int64_t last = latest.last();
  if (last + latest.stride == rank || latest.count == 1) {
    latest = {latest.first, rank - last, latest.count + 1};
  } else if (latest.count == 2) {
    // Any two ranks are evenly spaced, so the second may as well begin the next run.
    latest = {latest.first};
    runs_.push_back({last, rank - last, 2});
  } else {
    runs_.push_back({rank});
  }
}

bool RankSet::append(Run run) {
  if (run.first < 0 || run.last() >= most_ranks) return false;
  if (!runs_.empty() && run.first <= runs_.back().last()) return false;
  // After its first three ranks, the latest run has the stride of this one.
  for (int taken = 0; taken < 3 && run.count > 0; ++taken, --run.count, run.first += run.stride) {
    append_one(run.first);
  }
  runs_.back().count += run.count;
  return true;
}

std::optional<RankSet> RankSet::parse(std::string_view text) {
  const auto number = [](std::string_view digits) -> std::int64_t {
    return parse_number<std::int32_t>(trimmed(digits)).value_or(-1);
  };
  text = trimmed(text);
  if (take(text, "[")) text = before(text, "]");
  RankSet set;
  bool fills_gap = false;
  for (; !trimmed(text).empty(); text = after(text, ",").value_or("")) {
    const std::string_view item = trimmed(before(text, ","));
    if (item == "..." && !set.empty()) {
      fills_gap = true;
      continue;
    }
    const std::string_view ends = before(item, "/");
    const std::int64_t last = number(after(ends, "-").value_or(ends));
    Run run{number(before(ends, "-")), number(after(item, "/").value_or("1"))};
    if (fills_gap) {
      const Run& previous = set.runs_.back();
      run = {previous.last() + previous.stride, previous.stride};
      fills_gap = false;
    }
    if (run.stride < 1 || last < run.first || (last - run.first) % run.stride != 0)
      return std::nullopt;
    run.count = (last - run.first) / run.stride + 1;
    if (!set.append(run)) return std::nullopt;
  }
  if (fills_gap) return std::nullopt;
  return set;
}

std::string RankSet::text() const {
  std::string text;
  for (const Run& run : runs_) {
    if (!text.empty()) text += ", ";
    text += std::to_string(run.first);
    if (run.count <= (run.stride == 1 ? 2 : 4)) {
      for (std::int64_t at = 1; at < run.count; ++at)
        text += ", " + std::to_string(run.first + at * run.stride);
      continue;
    }
    text += '-' + std::to_string(run.last());
    if (run.stride > 1) text += '/' + std::to_string(run.stride);
  }
  return text;
}

std::int64_t RankSet::size() const {
  std::int64_t count = 0;
  for (const Run& run : runs_) count += run.count;
  return count;
}

bool RankSet::contains(std::int64_t rank) const {
  const auto run = std::ranges::lower_bound(runs_, rank, {}, &Run::last);
  return run != runs_.end() && rank >= run->first && (rank - run->first) % run->stride == 0;
}

std::optional<std::int64_t> RankSet::at(std::int64_t place) const {
  for (const Run& run : runs_) {
    if (place >= 0 && place < run.count) return run.first + place * run.stride;
    place -= run.count;
  }
  return std::nullopt;
}

std::vector<std::int64_t> RankSet::all() const {
  std::vector<std::int64_t> ranks;
  for (const Run& run : runs_) {
    for (std::int64_t at = 0; at < run.count; ++at) ranks.push_back(run.first + at * run.stride);
  }
  return ranks;
}

}  // namespace stepscope::trace
