// Activation checkpoints: which parts of the forward pass to run twice, and what they then keep.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analyzer/metrics/memory/cures.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;

// Of the peak. Less is not worth running anything twice.
constexpr double least_share = 0.05;

struct Division {
  std::string parts;  // For people.
  std::vector<Stretch> segments;
  double preference = 1;
};

bool is_saved(const MemoryStep& step, const Tensor& tensor) {
  return step.pass_of(tensor) == Pass::forward && tensor.category == Category::activation &&
         step.passes[tensor.freed] == Pass::backward;
}

// For "Net.layer1.0.conv": "Net.layer1" under "Net.layer*", and "Net.layer1.0" under
// "Net.layer*.*".
std::vector<std::pair<std::string, std::string_view>> numbered_ancestors(std::string_view path) {
  constexpr std::size_t most_depths = 4;
  std::vector<std::pair<std::string, std::string_view>> ancestors;
  // A snapshot has a file and a line in the place of a path.
  if (path.find(':') != std::string_view::npos) return ancestors;
  std::string pattern;
  for (std::size_t start = 0; start < path.size() && ancestors.size() < most_depths;) {
    const std::size_t end = std::min(path.find('.', start), path.size());
    const std::string_view name = path.substr(start, end - start);
    pattern += name.substr(0, name.find_last_not_of("0123456789") + 1);
    if (!name.empty() && name.back() >= '0' && name.back() <= '9')
      ancestors.emplace_back(pattern += '*', path.substr(0, end));
    pattern += '.';
    start = end + 1;
  }
  return ancestors;
}

// The modules that differ only in their number. The outer ones are preferred.
std::vector<Division> by_modules(MemoryStep& step) {
  constexpr std::size_t most_tried = 4;
  struct Siblings {
    std::vector<Stretch> calls;
    std::string_view latest;
    double saved_bytes = 0;
  };
  std::map<std::string, Siblings> all;
  std::map<std::string_view, std::vector<std::pair<std::string, std::string_view>>> ancestors;
  for (const Stretch& forward : step.stretches_of(Pass::forward)) {
    for (const Tensor* tensor : step.made_in(forward)) {
      const auto [entry, is_new] = ancestors.try_emplace(tensor->module);
      if (is_new) entry->second = numbered_ancestors(tensor->module);
      for (const auto& [pattern, module] : entry->second) {
        Siblings& siblings = all[pattern];
        if (std::exchange(siblings.latest, module) != module ||
            siblings.calls.back().end <= forward.first)
          siblings.calls.push_back({tensor->made, 0});
        siblings.calls.back().end = tensor->made + 1;
        if (is_saved(step, *tensor)) siblings.saved_bytes += tensor->bytes;
      }
    }
  }
  std::vector<Division> divisions;
  for (const auto& [pattern, siblings] : all) {
    if (siblings.calls.size() > step.stretches_of(Pass::backward).size())
      divisions.push_back({"the modules " + pattern, siblings.calls, siblings.saved_bytes});
  }
  std::ranges::stable_sort(divisions, std::ranges::greater{}, &Division::preference);
  if (divisions.size() > most_tried) divisions.resize(most_tried);
  for (Division& division : divisions) division.preference = 1;
  return divisions;
}

Division by_repeats(MemoryStep& step) {
  Division division{.preference = 0.8};
  for (const Stretch& forward : step.stretches_of(Pass::forward)) {
    const std::vector<Stretch> layers = repeated_layers(step, forward);
    if (!layers.empty()) division.parts = fmt::format("the model's {} layers", layers.size());
    division.segments.insert(division.segments.end(), layers.begin(), layers.end());
  }
  return division;
}

Division in_equal_parts(MemoryStep& step) {
  constexpr int parts = 4;
  constexpr std::size_t fewest_tensors = 12;
  Division division{.parts = fmt::format("{} parts of the model that keep about as much", parts),
                    .preference = 0.6};
  for (const Stretch& forward : step.stretches_of(Pass::forward)) {
    std::vector<Tensor*> saved = step.made_in(forward);
    std::erase_if(saved, [&](const Tensor* each) {
      return !is_saved(step, *each) || each->family == Family::logits;
    });
    if (saved.size() < fewest_tensors) continue;
    double all_bytes = 0;
    for (const Tensor* tensor : saved) all_bytes += tensor->bytes;
    double bytes = 0;
    double next_start = 0;
    for (const Tensor* tensor : saved) {
      if (bytes >= next_start) {
        division.segments.push_back({tensor->made, 0});
        next_start += all_bytes / parts;
      }
      division.segments.back().end = tensor->made + 1;
      bytes += tensor->bytes;
    }
  }
  return division;
}

// A segment keeps only its result. It makes the rest again when backward has done with all after
// it.
void apply(const Division& division, MemoryStep& step) {
  std::vector<Tick> releases;
  for (const Tensor& tensor : step.tensors) {
    if (is_saved(step, tensor)) releases.push_back(tensor.freed);
  }
  std::ranges::sort(releases);
  std::vector<Tensor> again;
  for (const Stretch& segment : division.segments) {
    std::vector<Tensor*> saved = step.made_in(segment);
    const double largest = saved.empty() ? 0 : std::ranges::max(saved, {}, &Tensor::bytes)->bytes;
    // Statistics and the like may come after the result.
    const auto result = std::ranges::find_if(saved | std::views::reverse, [&](const Tensor* each) {
      return each->freed >= segment.end && each->bytes >= largest / 64 &&
             each->category == Category::activation;
    });
    if (result != saved.rend()) saved.erase(std::prev(result.base()));
    std::erase_if(saved, [&](const Tensor* each) { return !is_saved(step, *each); });
    if (saved.empty()) continue;
    const Tick first_release = std::ranges::min(saved, {}, &Tensor::freed)->freed;
    const auto release = std::ranges::lower_bound(releases, first_release);
    Tick remade = first_release;
    while (step.passes[remade - 1] == Pass::backward &&
           (release == releases.begin() || remade > *std::prev(release)))
      --remade;
    for (Tensor* tensor : saved) {
      again.emplace_back(*tensor).made = remade;
      tensor->freed = segment.end;
    }
  }
  step.add(again);
}

}  // namespace

std::optional<MemoryOption> checkpoint_activations(const Patient& patient, MemoryStep& step) {
  const auto saved = select(step, [&](const Tensor& each) { return is_saved(step, each); });
  const auto is_recomputed = [&](const Tensor& each) {
    return each.category == Category::activation && step.pass_of(each) == Pass::backward;
  };
  if (saved.empty() ||
      4 * std::ranges::max(step.levels(is_recomputed)) > step.peak_of(Category::activation))
    return std::nullopt;
  MemoryOption option{
      .name = "activation-checkpoints",
      .cost = "their forward pass again, about a third more compute",
      .reason = fmt::format("{} of activations wait for the backward pass.", held_by(step, saved))};
  std::vector<Division> divisions = by_modules(step);
  const std::size_t of_modules = divisions.size();
  divisions.push_back(by_repeats(step));
  divisions.push_back(in_equal_parts(step));

  const double peak = step.peak();
  const Division* best = nullptr;
  double best_worth = least_share * peak;
  for (const Division& division : divisions) {
    MemoryStep cured = step;
    apply(division, cured);
    const double worth = division.preference * (peak - cured.peak());
    if (worth > 1.02 * best_worth) std::tie(best, best_worth) = std::pair{&division, worth};
  }
  if (best == nullptr) return std::nullopt;

  std::vector<Tensor*> inside;
  for (const Stretch& segment : best->segments) {
    std::ranges::copy_if(step.made_in(segment), std::back_inserter(inside),
                         [&](const Tensor* each) { return is_saved(step, *each); });
    if (const auto ns = work_ns(patient.rank, step, segment))
      option.cost_ns_per_step = option.cost_ns_per_step.value_or(0) + *ns;
  }
  option.location = main_location(patient.rank, inside);
  // The layers that a failed step never reached have no module here, but are the same ones.
  const bool names_modules = step.is_cut_short && of_modules > 0 && best == &divisions[of_modules];
  const std::string& parts = names_modules ? divisions.front().parts : best->parts;
  option.fix =
      speaks_pytorch(patient.rank)
          ? fmt::format(
                "Call each of {} through torch.utils.checkpoint.checkpoint(..., "
                "use_reentrant=False).",
                parts)
          : fmt::format("Recompute the activations of each of {} in the backward pass.", parts);
  apply(*best, step);
  return option;
}

}  // namespace stepscope::analyzer
