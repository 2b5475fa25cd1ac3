#include "trace/model/step_group.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <utility>

namespace stepscope::trace {
namespace {

// Durations that are tallied together differ by 1.1% at most.
constexpr double tallies_per_doubling = 64;

// Each is a count of steps, and their total time.
using Tallies = std::vector<std::pair<std::int64_t, std::int64_t>>;

Tallies parse_tallies(const std::string& json) {
  Tallies tallies;
  const char* at = json.data();
  const char* const end = at + json.size();
  const auto read = [&](std::int64_t& number) {
    at = std::find_if(at, end, [](char each) { return each >= '0' && each <= '9'; });
    const auto [next, error] = std::from_chars(at, end, number);
    at = next;
    return error == std::errc{};
  };
  for (std::int64_t count = 0, total_ns = 0; read(count) && read(total_ns);)
    tallies.emplace_back(count, total_ns);
  return tallies;
}

void add_known(std::int64_t& total, std::int64_t more) {
  if (more != absent) total = std::max<std::int64_t>(total, 0) + more;
}

// total * part / whole, which must not overflow on the way.
std::int64_t share(std::int64_t total, std::int64_t part, std::int64_t whole) {
  __extension__ using Wide = __int128;
  return whole == 0 ? 0 : static_cast<std::int64_t>(Wide{total} * part / whole);
}

std::vector<std::int64_t> expand(const Tallies& tallies) {
  std::vector<std::int64_t> durations_ns;
  for (const auto& [count, total_ns] : tallies) {
    for (std::int64_t at = 0; at < count; ++at)
      durations_ns.push_back(total_ns / count + (at < total_ns % count ? 1 : 0));
  }
  return durations_ns;
}

// The slowest comes last.
std::vector<std::int64_t> durations_of(const StepGroup& group) {
  Tallies tallies = parse_tallies(group.durations);
  --tallies.back().first;
  tallies.back().second -= group.slowest_ns;
  std::vector<std::int64_t> durations_ns = expand(tallies);
  durations_ns.push_back(group.slowest_ns);
  return durations_ns;
}

// What is left of a time after the tallies, unless they are more, or are not of so many steps.
std::optional<std::int64_t> time_left(const Tallies& tallies, std::int64_t steps, std::int64_t ns) {
  for (const auto& [count, total_ns] : tallies) {
    if (count < 1 || count > steps || total_ns > ns) return std::nullopt;
    steps -= count;
    ns -= total_ns;
  }
  return steps == 0 ? std::optional{ns} : std::nullopt;
}

bool has_sound_gpu_times(const StepGroup& group) {
  if (group.gpu_done_ns == absent) return true;
  return is_usable_time(0, group.first_gpu_done_ns) && is_usable_time(0, group.gpu_done_ns) &&
         group.first_gpu_done_ns <= group.gpu_done_ns &&
         time_left(parse_tallies(group.costs), group.count - 1,
                   group.gpu_done_ns - group.first_gpu_done_ns);
}

// Gives the steps the group's costs, the highest to the slowest. Where the host would then end a
// step after its GPU work, the host's times give way, since a step is judged by its cost.
void estimate_gpu_times(const StepGroup& group, std::span<Step> steps) {
  const std::vector<std::int64_t> sorted_ns = expand(parse_tallies(group.costs));
  std::vector<std::size_t> order(sorted_ns.size());
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, {}, [&](std::size_t at) { return steps[at].duration_ns; });
  std::vector<std::int64_t> costs_ns(steps.size(), group.first_gpu_done_ns);
  for (std::size_t at = 0; at < order.size(); ++at) costs_ns[order[at]] = sorted_ns[at];

  const std::int64_t idle_ns = group.gpu_done_ns - std::reduce(costs_ns.begin(), costs_ns.end());
  const std::int64_t last = group.count - 1;
  std::int64_t busy_ns = 0;
  std::int64_t host_ns = group.start_ns;
  for (std::int64_t at = 0; at <= last; ++at) {
    Step& step = steps[at];
    const std::int64_t begun_ns = group.start_ns + busy_ns + share(idle_ns, at, last);
    const std::int64_t done_ns = begun_ns + costs_ns[at];
    const std::int64_t end_ns = step.end_ns();
    step.start_ns = std::clamp(step.start_ns, host_ns, begun_ns);
    host_ns = std::clamp(end_ns, step.start_ns, done_ns);
    step.duration_ns = host_ns - step.start_ns;
    step.gpu_done_ns = done_ns - step.start_ns;
    busy_ns += costs_ns[at];
  }
}

// A checkpoint or an evaluation comes in few steps, and makes them the slowest. So each step, from
// the slowest on, is given its time beyond the usual step until the totals are used up.
void share_out_pauses(const StepGroup& group, std::span<Step> steps) {
  if (group.checkpoint_ns == absent && group.evaluation_ns == absent) return;
  const std::int64_t saving_ns =
      std::clamp<std::int64_t>(group.checkpoint_ns, 0, group.duration_ns);
  const std::int64_t all_ns =
      saving_ns + std::clamp<std::int64_t>(group.evaluation_ns, 0, group.duration_ns - saving_ns);
  std::vector<std::size_t> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t at) { return steps[at].duration_ns; });
  const std::int64_t usual_ns = std::min(steps[order[order.size() / 2]].duration_ns,
                                         (group.duration_ns - all_ns) / group.count);
  std::int64_t given_ns = 0;
  for (const std::size_t at : order) {
    Step& step = steps[at];
    const std::int64_t ns =
        std::clamp<std::int64_t>(step.duration_ns - usual_ns, 0, all_ns - given_ns);
    const std::int64_t saved_ns =
        share(saving_ns, given_ns + ns, all_ns) - share(saving_ns, given_ns, all_ns);
    if (group.checkpoint_ns != absent) step.checkpoint_ns = saved_ns;
    if (group.evaluation_ns != absent) step.evaluation_ns = ns - saved_ns;
    given_ns += ns;
  }
}

}  // namespace

void StepGrouper::add(const Step& step) {
  const StepGroup alone{.source = step.source,
                        .first_number = step.number,
                        .last_number = step.number,
                        .count = 1,
                        .start_ns = step.start_ns,
                        .end_ns = step.end_ns(),
                        .duration_ns = step.duration_ns,
                        .loader_wait_ns = step.loader_wait_ns,
                        .compile_ns = step.compile_ns,
                        .garbage_collection_ns = step.garbage_collection_ns,
                        .checkpoint_ns = step.checkpoint_ns,
                        .evaluation_ns = step.evaluation_ns,
                        .slowest_number = step.number,
                        .slowest_ns = step.duration_ns,
                        .first_peak_bytes = step.peak_bytes,
                        .last_peak_bytes = step.peak_bytes,
                        .peak_number = step.number,
                        .peak_bytes = step.peak_bytes};
  add_figures(alone);
  durations_.add(1, step.duration_ns);
  knows_gpu_times_ |= step.gpu_done_ns != absent;
  const std::int64_t done_ns = std::max(step.duration_ns, step.gpu_done_ns);
  add_gpu_times(alone, done_ns, done_ns);
}

void StepGrouper::add(const StepGroup& group) {
  add_figures(group);
  durations_.add(group.durations);
  if (group.gpu_done_ns != absent) {
    knows_gpu_times_ = true;
    costs_.add(group.costs);
    add_gpu_times(group, group.first_gpu_done_ns, group.gpu_done_ns);
    return;
  }
  // Its steps cost what they took, and any of them can stand for the first.
  Tallies tallies = parse_tallies(group.durations);
  const std::int64_t first_ns = tallies.front().second / tallies.front().first;
  --tallies.front().first;
  tallies.front().second -= first_ns;
  for (const auto& [count, total_ns] : tallies) {
    if (count > 0) costs_.add(count, total_ns);
  }
  add_gpu_times(group, first_ns, group.end_ns - group.start_ns);
}

// The two times are when the first and the last step of what is added were done, from its start.
void StepGrouper::add_gpu_times(const StepGroup& group, std::int64_t first_ns,
                                std::int64_t last_ns) {
  if (group_.count == group.count) {
    group_.first_gpu_done_ns = first_ns;
    group_.gpu_done_ns = last_ns;
    return;
  }
  const std::int64_t start_ns = group.start_ns - group_.start_ns;
  const std::int64_t cost_ns =
      std::max<std::int64_t>(start_ns + first_ns - std::max(start_ns, group_.gpu_done_ns), 0);
  costs_.add(1, cost_ns);
  group_.gpu_done_ns = std::max(start_ns, group_.gpu_done_ns) + cost_ns + last_ns - first_ns;
}

void StepGrouper::add_figures(const StepGroup& group) {
  if (group_.count == 0) {
    group_ = group;
    return;
  }
  group_.last_number = group.last_number;
  group_.count += group.count;
  group_.end_ns = group.end_ns;
  group_.duration_ns += group.duration_ns;
  add_known(group_.loader_wait_ns, group.loader_wait_ns);
  add_known(group_.compile_ns, group.compile_ns);
  add_known(group_.garbage_collection_ns, group.garbage_collection_ns);
  add_known(group_.checkpoint_ns, group.checkpoint_ns);
  add_known(group_.evaluation_ns, group.evaluation_ns);
  if (group.slowest_ns > group_.slowest_ns) {
    group_.slowest_number = group.slowest_number;
    group_.slowest_ns = group.slowest_ns;
  }
  if (group_.first_peak_bytes == absent) group_.first_peak_bytes = group.first_peak_bytes;
  if (group.last_peak_bytes != absent) group_.last_peak_bytes = group.last_peak_bytes;
  if (group.peak_bytes > group_.peak_bytes) {
    group_.peak_number = group.peak_number;
    group_.peak_bytes = group.peak_bytes;
  }
}

// A tally's mean lies among its durations, so it finds the same place again.
void StepGrouper::Histogram::add(std::int64_t count, std::int64_t total_ns) {
  const std::int64_t mean_ns = total_ns / count;
  Tally& tally =
      tallies_[std::llround(tallies_per_doubling * std::log2(static_cast<double>(mean_ns + 1)))];
  tally.count += count;
  tally.total_ns += total_ns;
}

void StepGrouper::Histogram::add(const std::string& json) {
  for (const auto& [count, total_ns] : parse_tallies(json)) add(count, total_ns);
}

std::string StepGrouper::Histogram::take_json() {
  std::string items;
  for (const auto& [place, tally] : std::exchange(tallies_, {})) {
    items.append(items.empty() ? "[" : ",[")
        .append(std::to_string(tally.count) + ',' + std::to_string(tally.total_ns) + ']');
  }
  return '[' + items + ']';
}

StepGroup StepGrouper::take() {
  group_.durations = durations_.take_json();
  group_.costs = costs_.take_json();
  if (!std::exchange(knows_gpu_times_, false)) {
    group_.first_gpu_done_ns = group_.gpu_done_ns = absent;
    group_.costs.clear();
  }
  return std::exchange(group_, {});
}

bool is_sound(const StepGroup& group) {
  const auto is_among_them = [&](std::int64_t number) {
    return number >= group.first_number && number <= group.last_number;
  };
  if (!is_usable_time(group.start_ns) || !is_usable_time(group.end_ns) ||
      !is_usable_time(group.start_ns, group.end_ns - group.start_ns) || group.duration_ns < 0 ||
      group.duration_ns > group.end_ns - group.start_ns || group.first_number < 0 ||
      !is_among_them(group.slowest_number) || !is_among_them(group.peak_number) ||
      group.count < 1 || group.count - 1 > group.last_number - group.first_number ||
      std::min({group.loader_wait_ns, group.compile_ns, group.garbage_collection_ns,
                group.checkpoint_ns, group.evaluation_ns, group.first_peak_bytes,
                group.last_peak_bytes}) < absent) {
    return false;
  }
  const Tallies tallies = parse_tallies(group.durations);
  return time_left(tallies, group.count, group.duration_ns) == 0 && group.slowest_ns >= 0 &&
         group.slowest_ns <= tallies.back().second && has_sound_gpu_times(group);
}

void estimate_steps(const StepGroup& group, std::vector<Step>& steps) {
  const std::int64_t last = group.count - 1;
  const std::int64_t numbers = group.last_number - group.first_number;
  const auto place_of = [&](std::int64_t number) {
    return share(last, number - group.first_number, numbers);
  };
  // Any order but a random one would show a trend or a rhythm that the job did not have.
  std::vector<std::int64_t> durations_ns = durations_of(group);
  // NOLINTNEXTLINE(cert-msc32-c, cert-msc51-cpp): each reading must give the same steps.
  std::ranges::shuffle(std::span{durations_ns}.first(last), std::minstd_rand{});
  std::swap(durations_ns.back(), durations_ns[place_of(group.slowest_number)]);

  const std::int64_t idle_ns = group.end_ns - group.start_ns - group.duration_ns;
  std::int64_t done_ns = 0;
  for (std::int64_t at = 0; at <= last; ++at) {
    const std::int64_t before_ns = std::exchange(done_ns, done_ns + durations_ns[at]);
    const auto part_of = [&](std::int64_t total_ns) {
      if (total_ns == absent) return absent;
      return share(total_ns, done_ns, group.duration_ns) -
             share(total_ns, before_ns, group.duration_ns);
    };
    const std::int64_t usual_bytes =
        group.first_peak_bytes + share(group.last_peak_bytes - group.first_peak_bytes, at, last);
    steps.push_back(
        {.number = group.first_number + share(numbers, at, last),
         .start_ns = group.start_ns + before_ns + share(idle_ns, at, last),
         .duration_ns = durations_ns[at],
         .loader_wait_ns = part_of(group.loader_wait_ns),
         .compile_ns = part_of(group.compile_ns),
         .garbage_collection_ns = part_of(group.garbage_collection_ns),
         .peak_bytes = at == place_of(group.peak_number) ? group.peak_bytes : usual_bytes,
         .source = group.source,
         .has_detail = false,
         .inferred = true});
  }
  share_out_pauses(group, std::span{steps}.last(last + 1));
  if (group.gpu_done_ns != absent) estimate_gpu_times(group, std::span{steps}.last(last + 1));
}

}  // namespace stepscope::trace
