#include "collector/recorder/launch/stack_recorder.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "trace/model/ending.h"

namespace stepscope::recorder {
namespace {

constexpr std::int64_t short_wait_ns = 1'000'000'000;
// Importing PyTorch from a cold network disk may take this long.
constexpr std::int64_t long_wait_ns = 60'000'000'000;
constexpr std::int64_t last_news_ns = 10'000'000'000;
constexpr std::size_t most_waiting_bytes = std::size_t{64} << 20;
// A job may start a thread or a helper for each batch. Beyond this many, they share one row.
constexpr std::int64_t most_added_threads = 4096;
// A few stacks are torn in any long run. The user hears of them beyond one in so many.
constexpr std::int64_t stacks_per_torn = 20;

std::size_t bytes_of(const std::vector<sampler::Sample>& samples) {
  std::size_t bytes = 0;
  for (const sampler::Sample& sample : samples) bytes += sizeof sample + sample.stack->size();
  return bytes;
}

bool is_importing(const sampler::News& news) {
  for (const sampler::Sample& sample : std::views::reverse(news.samples)) {
    if (sample.tid == news.python->pid) return contains(*sample.stack, "<frozen importlib.");
  }
  return false;
}

}  // namespace

void StackRecorder::add_owner(Owner owner) {
  std::shared_ptr<Home>& home = homes_[owner.pid];
  // It may have had its source before it had a spool.
  if (home == nullptr || home->owner.source != owner.source) home = std::make_shared<Home>();
  home->owner = std::move(owner);
  if (first_home_ == nullptr) first_home_ = home;
  retirable_[home->owner.source] = home;
}

void StackRecorder::retire_owner(trace::SourceId source, std::int64_t now_ns) {
  const auto found = retirable_.extract(source);
  if (!found) return;
  found.mapped()->owner.find_thread = nullptr;
  found.mapped()->retired_ns = now_ns;
}

void StackRecorder::see_step(const trace::Step& step) {
  // It follows a longer step slowly, since that may be a pause.
  step_ns_ = step_ns_ == 0 || step.duration_ns < step_ns_ / 2
                 ? step.duration_ns
                 : step_ns_ + (std::min(step.duration_ns, 4 * step_ns_) - step_ns_) / 4;
  if (const auto home = retirable_.find(step.source); home != retirable_.end())
    home->second->has_steps = true;
}

void StackRecorder::take(std::vector<sampler::News> news, std::int64_t now_ns) {
  for (sampler::News& each : news) {
    if (!each.problem.empty()) hooks_.tell_problem(each.problem);
    sampler::News& waiting = tracks_[each.python.get()].waiting;
    waiting_bytes_ += bytes_of(each.samples);
    std::ranges::move(each.samples, std::back_inserter(waiting.samples));
    waiting.python = each.python;
    waiting.read_stacks += each.read_stacks;
    waiting.torn_stacks += each.torn_stacks;
    waiting.has_ended = each.has_ended;
  }
  if (!news.empty()) settle(now_ns, waiting_bytes_ > most_waiting_bytes);
  note_last_stacks();
  std::erase_if(homes_, [&](const auto& each) {
    return now_ns - each.second->retired_ns.value_or(now_ns) > last_news_ns;
  });
}

void StackRecorder::finish() {
  settle(0, true);
  note_last_stacks();
}

void StackRecorder::note_last_stacks() {
  std::erase_if(last_stacks_, [&](const auto& last) {
    trace::Source& source = sink_->catalog().sources[last.first];
    if (source.is_being_recorded()) return false;
    // Before Linux 6.15, how a loader's worker ended may be known only to its parent.
    const bool may_have_died =
        source.exit_status == trace::absent && contains(*last.second, "/_utils/fetch.py");
    if (!trace::ended_well(source) || may_have_died) trace::note_last_stack(source, *last.second);
    return true;
  });
}

void StackRecorder::settle(std::int64_t now_ns, bool is_urgent) {
  for (auto entry = tracks_.begin(); entry != tracks_.end();) {
    Track& track = entry->second;
    const auto own = own_home(*track.waiting.python);
    if (own != nullptr && own != track.home) {
      track.home = own;
      track.threads.clear();
    }
    const bool has_any = !track.waiting.samples.empty();
    if (track.home == nullptr && has_any) track.home = find_host(track, now_ns, is_urgent);
    if (track.home != nullptr) write(track);
    const bool is_done = track.waiting.has_ended && track.waiting.samples.empty();
    if (is_done && track.last_stack) last_stacks_[track.home->owner.source] = track.last_stack;
    entry = is_done ? tracks_.erase(entry) : std::next(entry);
  }
}

std::shared_ptr<StackRecorder::Home> StackRecorder::own_home(const sampler::Python& python) const {
  const auto found = homes_.find(python.pid);
  if (found == homes_.end()) return nullptr;
  // Otherwise it is that of the program before an exec, or of an earlier process with this pid.
  const Home& home = *found->second;
  return !home.retired_ns || home.owner.zero_ns >= python.start_ns ? found->second : nullptr;
}

// Null while the Python may yet get a source of its own.
std::shared_ptr<StackRecorder::Home> StackRecorder::find_host(const Track& track,
                                                              std::int64_t now_ns, bool is_urgent) {
  const sampler::Python& python = *track.waiting.python;
  const auto ancestor =
      std::ranges::find_if(python.ancestors, [this](pid_t pid) { return homes_.contains(pid); });
  auto host = ancestor != python.ancestors.end() ? homes_.at(*ancestor) : first_home_;
  const auto may_be_rank = [](const sampler::News& each) {
    return !each.has_ended && !each.python->is_forked;
  };
  bool waits_long = false;
  if (host != nullptr && ancestor == python.ancestors.end()) {
    // One rank may take steps long before another has loaded the probe.
    waits_long = !track.waiting.has_ended;
  } else if (host != nullptr) {
    // The children of a launcher are ranks, whose start-up belongs to them.
    waits_long = may_be_rank(track.waiting) && (!host->has_steps || host->retired_ns);
  } else {
    const bool has_company = std::ranges::any_of(tracks_, [&](const auto& other) {
      return &other.second != &track && may_be_rank(other.second.waiting);
    });
    waits_long = has_company || track.waiting.has_ended || is_importing(track.waiting);
  }
  if (!is_urgent && now_ns - python.start_ns < (waits_long ? long_wait_ns : short_wait_ns))
    return nullptr;
  if (host != nullptr) return host;
  // The source is that of the first Python, which the others most likely descend from.
  const auto first = std::ranges::min_element(
      tracks_, {}, [](const auto& each) { return each.second.waiting.python->start_ns; });
  add_owner(hooks_.add_source(first->first->pid));
  return first_home_;
}

void StackRecorder::write(Track& track) {
  trace::Catalog& catalog = sink_->catalog();
  waiting_bytes_ -= bytes_of(track.waiting.samples);
  for (const sampler::Sample& sample : track.waiting.samples) {
    trace::StackSample row = sample.row;
    if (row.start_ns >= end_ns_) continue;
    if (row.start_ns + row.duration_ns > end_ns_)
      row.weight_ns = row.duration_ns = end_ns_ - row.start_ns;
    row.start_ns -= track.home->owner.zero_ns;
    row.thread = thread_of(track, sample);
    const std::size_t texts = catalog.text_count();
    row.stack = catalog.intern(*sample.stack);
    sink_->add(row);
    has_samples_ = true;
    if (sample.tid == track.home->owner.pid && !sample.stack->empty())
      track.last_stack = sample.stack;
    hooks_.after_sample(catalog.text_count() > texts ? sample.stack->size() : 0);
  }
  count_torn(*track.home, track.waiting);
  track.waiting = {.python = track.waiting.python, .has_ended = track.waiting.has_ended};
}

trace::ThreadId StackRecorder::thread_of(Track& track, const sampler::Sample& sample) {
  auto& threads = sink_->catalog().threads;
  Home& home = *track.home;
  const pid_t pid = track.waiting.python->pid;
  const bool is_own = pid == home.owner.pid;
  const auto known = track.threads.find(sample.tid);
  if (known == track.threads.end() && (!is_own || sample.tid != pid) &&
      ++home.added_threads > most_added_threads) {
    if (!home.further_threads)
      home.further_threads = threads.add({.source = home.owner.source, .name = "further threads"});
    return *home.further_threads;
  }
  trace::ThreadId id{};
  if (is_own && home.owner.find_thread) {
    id = home.owner.find_thread(sample.tid);
  } else if (known != track.threads.end()) {
    id = known->second;
  } else {
    // A process may have ended before its first samples came.
    const auto found = std::ranges::find_if(threads, [&](const trace::Thread& thread) {
      return thread.source == home.owner.source && thread.tid == sample.tid;
    });
    id = found != threads.end()
             ? static_cast<trace::ThreadId>(found - threads.begin())
             : threads.add({.source = home.owner.source, .pid = pid, .tid = sample.tid});
  }
  // The threads that a worker starts inherit the name that PyTorch has given its process.
  const bool is_inherited = sample.tid != pid && threads[id].name == "pt_data_worker";
  if (threads[id].name.empty() || is_inherited) threads[id].name = *sample.thread_name;
  return track.threads[sample.tid] = id;
}

void StackRecorder::count_torn(Home& home, const sampler::News& news) {
  home.read_stacks += news.read_stacks;
  home.torn_stacks += news.torn_stacks;
  if (news.torn_stacks == 0) return;
  trace::Source& source = sink_->catalog().sources[home.owner.source];
  source.metadata["torn_stacks"] = std::to_string(home.torn_stacks);
  if (home.torn_stacks <= stacks_per_torn + home.read_stacks / stacks_per_torn) return;
  source.note(trace::HealthCause::torn_stacks,
              home.torn_stacks - std::exchange(home.noted_stacks, home.torn_stacks),
              "Python stacks changed while they were read, and were dropped");
}

}  // namespace stepscope::recorder
