#include "analyzer/link/host/stacks.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "analyzer/link/passes.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

class StackTree {
 public:
  explicit StackTree(std::vector<Frame>& frames) : frames_{frames} {}

  StackIndex call(StackIndex caller, std::string_view text) {
    const auto [known, is_new_text] = numbers_.try_emplace(text, parsed_.size());
    if (is_new_text) parsed_.push_back(pytorch::read_frame(text));
    const std::uint64_t key = std::uint64_t{caller} << 32 | known->second;
    const auto [found, is_new] = callees_.try_emplace(key, frames_.size());
    if (is_new) {
      const pytorch::Frame& frame = parsed_[known->second];
      frames_.push_back({.function = frame.function,
                         .file = frame.file,
                         .line = frame.line,
                         .caller = caller,
                         .users = frame.is_users ? found->second : frames_[caller].users});
    }
    return found->second;
  }

  // Its lines come innermost first.
  StackIndex whole(std::string_view text) {
    StackIndex stack = no_stack;
    while (!text.empty()) {
      const std::size_t start = text.rfind('\n') + 1;
      if (start < text.size()) stack = call(stack, text.substr(start));
      text = text.substr(0, start == 0 ? 0 : start - 1);
    }
    return stack;
  }

 private:
  std::vector<Frame>& frames_;
  std::unordered_map<std::string_view, std::uint32_t> numbers_;
  std::vector<pytorch::Frame> parsed_;
  std::unordered_map<std::uint64_t, StackIndex> callees_;
};

void add_samples(const LinkedRank& rank, Stacks& stacks) {
  StackTree tree{stacks.frames};
  std::unordered_map<trace::TextId, StackIndex> by_text;
  stacks.samples.reserve(rank.events.stacks.size());
  for (const trace::StackSample& read : rank.events.stacks) {
    const auto [found, is_new] = by_text.try_emplace(read.stack);
    if (is_new) found->second = tree.whole(rank.catalog[read.stack]);
    stacks.samples.push_back(
        {.time = interval_of(read),
         .weight_ns = std::clamp<std::int64_t>(read.weight_ns, 0, read.duration_ns),
         .count = read.count,
         .growth_bytes = read.growth_bytes,
         .thread = read.thread,
         .stack = found->second,
         .state = read.state,
         .holds_gil = read.holds_gil,
         .is_collecting = read.is_collecting});
  }
}

void add_frames(const LinkedRank& rank, Stacks& stacks) {
  struct Open {
    StackIndex stack;
    std::int64_t end_ns;
  };
  struct Thread {
    std::vector<Open> open;
    std::int64_t done_ns = 0;
  };
  StackTree tree{stacks.frames};
  std::unordered_map<trace::ThreadId, Thread> threads;
  const auto advance = [&](trace::ThreadId id, Thread& thread, std::int64_t until_ns) {
    while (!thread.open.empty()) {
      const Open& innermost = thread.open.back();
      const Interval time{thread.done_ns, std::min(innermost.end_ns, until_ns)};
      if (time.duration_ns() > 0) {
        stacks.samples.push_back({.time = time,
                                  .weight_ns = time.duration_ns(),
                                  .thread = id,
                                  .stack = innermost.stack});
        thread.done_ns = time.end_ns;
      }
      if (innermost.end_ns > until_ns) break;
      thread.open.pop_back();
    }
    thread.done_ns = until_ns;
  };
  for (const trace::Span& span : rank.events.spans) {
    if (rank.site(span).kind != Kind::frame) continue;
    Thread& thread = threads[span.thread];
    advance(span.thread, thread, span.start_ns);
    const Open caller = thread.open.empty() ? Open{no_stack, span.end_ns()} : thread.open.back();
    thread.open.push_back(
        {tree.call(caller.stack, rank.name(span)), std::min(span.end_ns(), caller.end_ns)});
  }
  for (auto& [id, thread] : threads) {
    if (!thread.open.empty()) advance(id, thread, thread.open.front().end_ns);
  }
  const auto order = [](const Sample& each) { return std::pair{each.time.start_ns, each.thread}; };
  if (!std::ranges::is_sorted(stacks.samples, {}, order))
    std::ranges::stable_sort(stacks.samples, {}, order);
}

std::int64_t part_of_weight(const Sample& sample, std::int64_t overlap_ns) {
  if (!sample.is_folded()) return overlap_ns;
  return std::llround(static_cast<double>(overlap_ns) * static_cast<double>(sample.weight_ns) /
                      static_cast<double>(sample.time.duration_ns()));
}

}  // namespace

std::int64_t Sample::weight_in(const Interval& other) const {
  return part_of_weight(*this, time.overlap_ns(other));
}

std::int64_t Sample::weight_in(const Coverage& other) const {
  return part_of_weight(*this, other.overlap_ns(time));
}

std::span<const Sample> Stacks::samples_in(const Interval& time) const {
  const auto first_from = [this](std::int64_t time_ns) {
    return std::ranges::lower_bound(samples, time_ns, {},
                                    [](const Sample& each) { return each.time.start_ns; });
  };
  return {first_from(time.start_ns), first_from(std::max(time.start_ns, time.end_ns))};
}

std::string Stacks::place_of(StackIndex frame) const {
  const Frame& at = frames[frame];
  if (at.file.empty()) return std::string{at.function};
  std::string place = std::string{at.file} + ':' + std::to_string(at.line);
  if (is_sampled) return place;
  return place + (pytorch::is_top_level(at.function)
                      ? " (top level)"
                      : " (function " + std::string{at.function} + ')');
}

Stacks link_stacks(const LinkedRank& rank) {
  Stacks stacks{.is_sampled = !rank.events.stacks.empty()};
  if (stacks.is_sampled) {
    add_samples(rank, stacks);
  } else {
    add_frames(rank, stacks);
  }
  return stacks;
}

}  // namespace stepscope::analyzer
