#include "analyzer/metrics/host/stack_bars.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>

#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

constexpr std::size_t most_frames = 1000;
constexpr std::size_t most_owners = 10;
constexpr std::size_t most_callees = 3;

// The outermost first.
using Path = std::vector<StackIndex>;

Path path_to(StackIndex stack, const Stacks& stacks, ShownFrames shown) {
  const StackIndex owner = stacks.frames[stack].owner;
  Path owners;
  Path callees;
  for (StackIndex at = stack; at != no_stack; at = stacks.frames[at].caller) {
    const Frame& frame = stacks.frames[at];
    if (shown == ShownFrames::all || frame.owner == at) {
      owners.push_back(at);
    } else if (at > owner && at != stack && !frame.is_ours && !frame.file.starts_with('<') &&
               !pytorch::is_wrapper(frame.function)) {
      callees.push_back(at);
    }
  }
  owners.resize(std::min(owners.size(), shown == ShownFrames::all ? most_frames : most_owners));
  Path path{owners.rbegin(), owners.rend()};
  path.insert(
      path.end(), callees.rbegin(),
      callees.rbegin() + static_cast<std::ptrdiff_t>(std::min(callees.size(), most_callees)));
  if (stack != no_stack && (path.empty() || path.back() != stack)) path.push_back(stack);
  return path;
}

class BarBuilder {
 public:
  BarBuilder(const Stacks& stacks, ShownFrames shown) : stacks_{stacks}, shown_{shown} {}

  // The samples are one thread's, in order.
  void add_thread(std::span<const Sample*> samples) {
    open_.clear();
    while (!samples.empty()) {
      Interval time = samples.front()->time;
      std::size_t count = 1;
      for (; count < samples.size() && samples[count]->time.start_ns < time.end_ns; ++count)
        time.end_ns = std::max(time.end_ns, samples[count]->time.end_ns);
      add_stretch(samples.first(count), time);
      samples = samples.subspan(count);
    }
  }

  std::vector<StackBar> finish() && { return std::move(bars_); }

 private:
  const Path& path_of(const Sample& sample) {
    const auto [known, is_new] = paths_.try_emplace(sample.stack);
    if (is_new) known->second = path_to(sample.stack, stacks_, shown_);
    return known->second;
  }

  void add_stretch(std::span<const Sample*> samples, const Interval& time) {
    const bool is_folded = samples.size() > 1 || samples.front()->is_folded();
    if (is_folded) {
      std::ranges::stable_sort(samples, [this](const Sample* left, const Sample* right) {
        return std::tie(path_of(*left), left->state) < std::tie(path_of(*right), right->state);
      });
    }
    std::int64_t start_ns = time.start_ns;
    for (const Sample* sample : samples) {
      const std::int64_t duration_ns = std::min(sample->weight_ns, time.end_ns - start_ns);
      if (duration_ns > 0) add(*sample, {start_ns, duration_ns, sample->thread}, is_folded);
      start_ns += duration_ns;
    }
  }

  void add(const Sample& sample, StackBar bar, bool is_folded) {
    bar.is_folded = is_folded;
    StackBar state = bar;
    const StackIndex owner = stacks_.frames[sample.stack].owner;
    state.frame = owner != no_stack ? owner : sample.stack;
    state.state = sample.state;
    state.is_collecting = sample.is_collecting;
    extend_or_open(state, true);

    bool may_extend = true;
    for (const StackIndex frame : path_of(sample)) {
      ++bar.depth;
      bar.frame = frame;
      may_extend = extend_or_open(bar, may_extend);
    }
  }

  // Returns whether it only made an earlier bar longer.
  bool extend_or_open(const StackBar& bar, bool may_extend) {
    const auto look = [](const StackBar& each) {
      return std::tuple{each.frame, each.state, each.is_collecting, each.is_folded};
    };
    if (bar.depth == open_.size()) {
      open_.emplace_back();
    } else if (StackBar& last = bars_[open_[bar.depth]];
               may_extend && last.end_ns() == bar.start_ns && look(last) == look(bar)) {
      last.duration_ns += bar.duration_ns;
      return true;
    }
    open_[bar.depth] = bars_.size();
    bars_.push_back(bar);
    return false;
  }

  const Stacks& stacks_;
  ShownFrames shown_;
  std::unordered_map<StackIndex, Path> paths_;
  std::vector<StackBar> bars_;
  std::vector<std::size_t> open_;  // The thread's latest bar of each depth.
};

}  // namespace

std::vector<StackBar> stack_bars(const Stacks& stacks, ShownFrames shown, const Interval& time) {
  std::map<trace::ThreadId, std::vector<const Sample*>> by_thread;
  for (const Sample& sample : stacks.samples) {
    if (sample.time.start_ns >= time.end_ns) break;
    if (sample.time.end_ns > time.start_ns) by_thread[sample.thread].push_back(&sample);
  }
  BarBuilder builder{stacks, shown};
  for (auto& [thread, samples] : by_thread) builder.add_thread(samples);
  return std::move(builder).finish();
}

std::string_view words_for(trace::ThreadState state) {
  constexpr std::array<std::string_view, trace::count_of<trace::ThreadState>> words{
      "state unknown",       "running", "waiting for a core", "waiting for the GIL",
      "waiting for storage", "sleeping"};
  return words.at(static_cast<std::size_t>(state));
}

std::string brief_name(std::string_view function, std::string_view file, std::uint32_t line) {
  if (file.empty()) return std::string{function};
  const std::string place = fmt::format("{}:{}", pytorch::short_file_name(file), line);
  return pytorch::is_top_level(function) ? place : fmt::format("{}  {}", function, place);
}

std::string brief_name(const StackBar& bar, const Stacks& stacks) {
  const Frame& frame = stacks.frames[bar.frame];
  std::string name = brief_name(frame.function, frame.file, frame.line);
  if (!bar.is_state()) return name;
  const bool collects = bar.is_collecting && bar.state == trace::ThreadState::running;
  return fmt::format("{}{}{}", collects ? "collecting garbage" : words_for(bar.state),
                     name.empty() ? "" : ": ", name);
}

}  // namespace stepscope::analyzer
