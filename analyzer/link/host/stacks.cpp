#include "analyzer/link/host/stacks.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "analyzer/link/passes.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

using pytorch::Code;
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
      frames_.push_back(
          {.function = frame.function,
           .file = frame.file,
           .line = frame.line,
           .caller = caller,
           .users = frame.code == Code::users ? found->second : frames_[caller].users});
      codes_.push_back(frame.code);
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

  // A trainer is a library's function with both a forward pass and a backward pass or an update
  // below it. Its own frames are those on the way to the latter two.
  void find_owners() {
    struct Below {
      bool forward = false;
      bool learning = false;
    };
    std::vector<Below> below(frames_.size());
    std::set<std::pair<std::string_view, std::string_view>> drivers;
    for (std::size_t at = frames_.size() - 1; at != no_stack; --at) {
      Below& here = below[at];
      if (here.learning && codes_[at] == Code::library)
        drivers.emplace(frames_[at].file, frames_[at].function);
      here.forward =
          (here.forward || codes_[at] == Code::module_call) && codes_[at] != Code::backward;
      here.learning |= codes_[at] == Code::backward || codes_[at] == Code::optimizer;
      below[frames_[at].caller].forward |= here.forward;
      below[frames_[at].caller].learning |= here.learning;
    }
    std::vector<bool> is_in_trainer(frames_.size());
    for (StackIndex at = 1; at < frames_.size(); ++at) {
      Frame& frame = frames_[at];
      const Frame& caller = frames_[frame.caller];
      const bool is_library = codes_[at] == Code::library;
      const bool starts_trainer = is_library && below[at].forward && below[at].learning;
      is_in_trainer[at] =
          codes_[at] != Code::users && (is_in_trainer[frame.caller] || starts_trainer);
      const bool owns =
          codes_[at] == Code::users ||
          (is_in_trainer[at] && !frame.file.empty() && !pytorch::is_wrapper(frame.function) &&
           drivers.contains({frame.file, frame.function}));
      frame.owner = owns ? at : caller.owner;
      frame.is_machinery = !owns && (caller.is_machinery || codes_[at] >= Code::module_call);
      frame.is_ours = codes_[at] == Code::recorder;
    }
  }

 private:
  std::vector<Frame>& frames_;
  std::vector<Code> codes_{Code::library};  // By frame.
  std::unordered_map<std::string_view, std::uint32_t> numbers_;
  std::vector<pytorch::Frame> parsed_;
  std::unordered_map<std::uint64_t, StackIndex> callees_;
};

void add_samples(const LinkedRank& rank, StackTree& tree, Stacks& stacks) {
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

void add_frames(const LinkedRank& rank, StackTree& tree, Stacks& stacks) {
  struct Open {
    StackIndex stack;
    std::int64_t end_ns;
  };
  struct Thread {
    std::vector<Open> open;
    std::int64_t done_ns = 0;
  };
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
  StackTree tree{stacks.frames};
  if (stacks.is_sampled) {
    add_samples(rank, tree, stacks);
  } else {
    add_frames(rank, tree, stacks);
  }
  tree.find_owners();
  return stacks;
}

}  // namespace stepscope::analyzer
