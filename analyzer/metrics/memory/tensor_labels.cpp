// Tells a step's tensors apart by their sizes, their order and what made them.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "analyzer/metrics/memory/memory_step.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;
using Tensors = std::span<Tensor* const>;

// Masks, maxima and sums may lie between the members of a family.
constexpr int most_small_between = 8;

// Logits that are shifted by one position are still logits.
bool is_near(double bytes, double other) { return std::abs(bytes - other) <= 0.05 * other; }
bool is_small(const Tensor& tensor, double bytes) { return tensor.bytes < 0.45 * bytes; }
bool is_named(const Tensor& tensor, const MemoryStep& step) {
  return step.precision != trace::Precision::unknown ||
         tensor.traits.has(Trait::product, Trait::cast);
}

bool is_seed(const Tensor* tensor) {
  return tensor->traits.has(Trait::loss, Trait::softmax, Trait::exponential);
}

// A softmax and the tensors of its size around it: from the product that made its input, up to the
// one that reads its result. Those of half its size are the same values in 16 bits.
struct Run {
  Run(const MemoryStep& step, Tensors made, std::size_t first_seed) : end{first_seed} {
    for (; end < made.size() && is_seed(made[end]); ++end)
      bytes = std::max(bytes, made[end]->bytes);
    for (Tensor* seed : made.subspan(first_seed, end - first_seed)) {
      if (!is_small(*seed, bytes)) members.push_back(seed);
      traits.add(seed->traits);
    }
    narrowest = bytes;
    int small = 0;
    for (std::size_t at = first_seed; at-- > 0 && small < most_small_between && !has_product;) {
      Tensor& tensor = *made[at];
      const bool may_be_half = is_named(tensor, step) || at + 1 == first_seed;
      if (may_be_half && is_near(tensor.bytes, bytes / 2)) narrowest = bytes / 2;
      if (tensor.family == Family::none && is_near(tensor.bytes, narrowest)) {
        members.push_back(&tensor);
        has_product = tensor.traits.has(Trait::product) && tensor.category != Category::temporary;
      } else if (is_aside(tensor)) {
        ++small;
      } else {
        break;
      }
    }
    for (small = 0; end < made.size() && small < most_small_between; ++end) {
      Tensor& tensor = *made[end];
      if (follows(tensor)) {
        members.push_back(&tensor);
      } else if (is_aside(tensor)) {
        ++small;
      } else {
        break;
      }
    }
  }

  bool is_aside(const Tensor& tensor) const {
    return tensor.category == Category::temporary ||
           (is_small(tensor, bytes) && !tensor.traits.has(Trait::product));
  }

  bool has_its_size(const Tensor& tensor) const {
    return is_near(tensor.bytes, bytes) || is_near(tensor.bytes, narrowest);
  }

  bool follows(const Tensor& tensor) const {
    if (tensor.traits.has(Trait::dropout) && is_near(tensor.bytes, bytes / 4)) return true;
    return has_its_size(tensor) &&
           (tensor.traits.has(Trait::cast) || !tensor.traits.has(Trait::product));
  }

  std::vector<Tensor*> members;
  pytorch::Traits traits;
  double bytes = 0;
  double narrowest = 0;
  bool has_product = false;
  std::size_t end;
};

Family family_of(const Run& run, Tensors later, bool is_differentiated) {
  if (run.traits.has(Trait::loss)) return Family::logits;
  // A softmax that is written out has several steps. An exponential alone could be anything.
  if (!run.traits.has(Trait::softmax) && (!run.has_product || run.members.size() < 4))
    return Family::none;
  const bool is_last = std::ranges::all_of(later, [&](const Tensor* each) {
    return is_small(*each, run.bytes) && !each->traits.has(Trait::product);
  });
  if (is_last && is_differentiated) return Family::logits;
  return run.members.size() > 1 ? Family::scores : Family::none;
}

// Their derivatives are made while backward releases them, and straight after.
void label_derivatives(const MemoryStep& step, const Run& run, Family family, Tensors backward) {
  Stretch release{step.end(), 0};
  for (const Tensor* member : run.members) {
    if (step.passes[member->freed] != Pass::backward) continue;
    release = {std::min(release.first, member->freed), std::max(release.end, member->freed)};
  }
  if (release.end == 0) return;
  auto next = std::ranges::lower_bound(backward, release.first, {}, &Tensor::made);
  const Tick start = next == backward.begin() ? 0 : (*std::prev(next))->made;
  for (next -= std::min<std::ptrdiff_t>(next - backward.begin(), most_small_between);
       next != backward.end(); ++next) {
    Tensor& tensor = **next;
    // Logits that no model has made are a leaf, whose derivative is a gradient.
    const bool is_derivative = tensor.category != Category::gradient || run.members.size() == 1;
    if (run.has_its_size(tensor) && is_derivative) {
      if (tensor.freed >= start || family == Family::logits) tensor.family = family;
    } else if (tensor.made > release.end && !run.is_aside(tensor)) {
      return;
    }
  }
}

void label_families(MemoryStep& step) {
  std::vector<Tensor*> backward;
  for (const Stretch& stretch : step.stretches_of(Pass::backward))
    std::ranges::copy(step.made_in(stretch), std::back_inserter(backward));
  std::map<std::tuple<Maker, double>, Family> families;
  for (const Stretch& forward : step.stretches_of(Pass::forward)) {
    const std::vector<Tensor*> made = step.made_in(forward);
    for (std::size_t at = 0; at < made.size(); ++at) {
      if (!is_seed(made[at])) continue;
      const Run run{step, made, at};
      const Family family = family_of(run, std::span{made}.subspan(run.end),
                                      step.passes[forward.end] == Pass::backward);
      at = run.end - 1;
      if (family == Family::none) continue;
      for (Tensor* member : run.members)
        families[{member->maker, member->bytes}] = member->family = family;
      label_derivatives(step, run, family, backward);
    }
  }
  // A variable of the loop keeps the logits of the step before.
  for (Tensor& tensor : step.tensors) {
    const auto found = families.find({tensor.maker, tensor.bytes});
    if (tensor.made == 0 && found != families.end()) tensor.family = found->second;
  }
}

// Casts of weights and the derivatives of weights pass for activations, but have a weight's size.
void label_batch(MemoryStep& step) {
  std::map<double, int> weights;
  const Category shows_weights =
      step.peak_of(Category::parameter) > 0 ? Category::parameter : Category::gradient;
  for (const Tensor& tensor : step.tensors) {
    if (tensor.category == shows_weights) ++weights[tensor.bytes];
  }
  std::set<const Tensor*> casts;
  std::set<double> of_batch;
  for (const Stretch& forward : step.stretches_of(Pass::forward)) {
    std::map<double, int> casts_made;
    for (const Tensor* tensor : step.made_in(forward)) {
      const auto weight = weights.find(2 * tensor->bytes);
      if (tensor->traits.has(Trait::cast) && tensor->traits.has(Trait::product) &&
          weight != weights.end() && casts_made[tensor->bytes]++ < weight->second) {
        casts.insert(tensor);
      } else if (tensor->category == Category::activation) {
        of_batch.insert(tensor->bytes);
      }
    }
  }
  for (Tensor& tensor : step.tensors) {
    const bool is_like_weight =
        !of_batch.contains(tensor.bytes) &&
        (weights.contains(tensor.bytes) || weights.contains(2 * tensor.bytes));
    const bool is_of_pass =
        step.pass_of(tensor) == Pass::forward || step.pass_of(tensor) == Pass::backward;
    switch (tensor.category) {
      case Category::input: tensor.is_per_sample = true; break;
      case Category::activation: tensor.is_per_sample = !casts.contains(&tensor); break;
      case Category::parameter:
      case Category::optimizer_state:
      case Category::gradient: tensor.is_per_sample = tensor.family != Family::none; break;
      default:
        tensor.is_per_sample =
            is_of_pass && !is_like_weight &&
            (tensor.freed < step.end() || step.is_cut_short || tensor.family != Family::none);
    }
  }
}

}  // namespace

void label_tensors(MemoryStep& step) {
  label_families(step);
  label_batch(step);
}

}  // namespace stepscope::analyzer
