#include "analyzer/metrics/memory/cures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "analyzer/metrics/memory/room.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Of the peak. An option that saves less is not worth a row.
constexpr double least_share = 0.02;

struct Candidate {
  Cure* cure;
  double worth;  // Of a byte that it saves. What costs less is worth more.
};

constexpr auto candidates = std::to_array<Candidate>({
    {keep_no_graph, 3},
    {clear_gradients_early, 3},
    {fuse_optimizer, 3},
    {keep_gradients_in_buckets, 3},
    {fuse_attention, 2.5},
    {fuse_loss, 2.5},
    {shard_optimizer, 1.5},
    {use_16_bits, 1.2},
    {checkpoint_activations, 1},
    {halve_batch, 0.9},
    {quantize_optimizer, 0.8},
    {quantize_weights, 0.8},
});

class Adviser {
 public:
  Adviser(const LinkedRank& rank, MemoryUse& use, const MemoryStep& step)
      : patient_{rank, use}, use_{use}, step_{step}, peak_{step.peak()} {}

  void run() {
    for (const Candidate& candidate : candidates) {
      MemoryStep cured = step_;
      if (auto option = candidate.cure(patient_, cured);
          option && peak_ - cured.peak() >= least_share * peak_) {
        add(*std::move(option), cured);
        offered_.push_back(candidate);
      }
    }
    if (offered_.empty()) return;
    std::vector<MemoryOption>& options = use_.options;
    auto advised = std::ranges::find_if(
        options, [&](const MemoryOption& each) { return fits(each.peak_bytes); });
    if (use_.out_of_memory && advised == options.end() && combine()) {
      advised = options.end() - 1;
    } else if (!use_.out_of_memory || advised == options.end()) {
      advised = std::ranges::max_element(options, {}, [&](const MemoryOption& each) {
        return offered_[static_cast<std::size_t>(&each - options.data())].worth *
               static_cast<double>(each.saving_bytes);
      });
    }
    advised->is_advised = true;
    std::ranges::stable_sort(options, std::ranges::greater{}, &MemoryOption::saving_bytes);
  }

 private:
  bool fits(std::int64_t bytes) const {
    return whole(margin_after_failure * static_cast<double>(bytes)) <= use_.usable_bytes;
  }

  void add(MemoryOption option, const MemoryStep& cured) {
    option.peak_bytes = whole(cured.peak());
    option.saving_bytes = whole(peak_) - option.peak_bytes;
    use_.options.push_back(std::move(option));
  }

  // Where no one cure is enough: the cheapest that are together. One that saves nothing now may
  // once the peak has moved.
  bool combine() {
    MemoryStep step = step_;
    std::vector<MemoryOption> parts;
    std::vector<Candidate> left{candidates.begin(), candidates.end()};
    for (auto next = left.begin(); next != left.end() && !fits(whole(step.peak()));) {
      MemoryStep cured = step;
      auto option = next->cure(patient_, cured);
      if (!option || step.peak() - cured.peak() < least_share * step.peak()) {
        ++next;
        continue;
      }
      parts.push_back(*std::move(option));
      step = std::move(cured);
      left.erase(next);
      next = left.begin();
    }
    if (parts.size() < 2) return false;
    MemoryOption all = parts.front();
    all.cost = "that of its parts";
    for (const MemoryOption& part : std::span{parts}.subspan(1)) {
      all.name += " + " + part.name;
      all.fix += ' ' + part.fix;
      all.cost_ns_per_step = all.cost_ns_per_step && part.cost_ns_per_step
                                 ? std::optional{*all.cost_ns_per_step + *part.cost_ns_per_step}
                                 : std::nullopt;
    }
    all.reason = "No one change is enough.";
    add(std::move(all), step);
    return true;
  }

  Patient patient_;
  MemoryUse& use_;
  const MemoryStep& step_;
  double peak_;
  std::vector<Candidate> offered_;  // One for each option, until those are sorted.
};

}  // namespace

std::string main_location(const LinkedRank& rank, std::span<Tensor* const> tensors) {
  std::map<std::pair<trace::SiteId, std::string_view>, double> by_maker;
  for (const Tensor* tensor : tensors)
    by_maker[{tensor->maker.place, tensor->module}] += tensor->bytes;
  std::map<std::string, double> by_location;
  for (const auto& [maker, bytes] : by_maker) {
    const auto& [place, module] = maker;
    if (place != trace::SiteId{} || !module.empty())
      by_location[place != trace::SiteId{} ? rank.place_name(place) : std::string{module}] += bytes;
  }
  const auto most =
      std::ranges::max_element(by_location, {}, [](const auto& each) { return each.second; });
  return most == by_location.end() ? "" : most->first;
}

std::string held_by(const MemoryStep& step, std::span<Tensor* const> tensors) {
  const auto is_one = [&](const Tensor& each) {
    return std::ranges::binary_search(tensors, &each, std::less<const Tensor*>{});
  };
  return format_bytes(whole(std::ranges::max(step.levels(is_one))));
}

std::optional<std::int64_t> work_ns(const LinkedRank& rank, const MemoryStep& step,
                                    const Stretch& stretch) {
  if (rank.events.facts.tool == trace::Tool::unknown || step.is_cut_short) return std::nullopt;
  const auto time_of = [&](Tick tick) {
    return rank.events.memory[step.first_event + std::min(tick, step.end() - 1) - 1].time_ns;
  };
  // An operator allocates its result before it computes it.
  const auto next = std::ranges::lower_bound(step.tensors, stretch.end, {}, &Tensor::made);
  const Interval time{time_of(stretch.first),
                      time_of(next == step.tensors.end() ? stretch.end : next->made)};
  if (step.is_on_host) return time.duration_ns();
  if (!rank.has_gpu_work()) return std::nullopt;
  std::int64_t gpu_ns = 0;
  for (const GpuIndex at : rank.work_issued_in(time)) gpu_ns += rank.events.gpu[at].duration_ns;
  return gpu_ns;
}

void advise_on_memory(const LinkedRank& rank, MemoryUse& use) {
  use.usable_bytes = usable_bytes(rank, use);
  const std::optional<MemoryStep> step = fullest_step(rank, use);
  if (!step) return;
  use.needed_bytes = whole(step->peak());
  use.batch = step->batch;
  if (use.usable_bytes && step->has(Pass::forward)) {
    use.batch_factor = largest_batch_factor(use, *step);
    if (use.batch && use.batch_factor)
      use.largest_batch =
          whole(std::floor(*use.batch_factor * static_cast<double>(*use.batch) + 1e-6));
  }
  if (*use.needed_bytes > 0) Adviser{rank, use, *step}.run();
}

}  // namespace stepscope::analyzer
