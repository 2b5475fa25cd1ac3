#include "engine/data/sampler.h"

#include <stepscope/random.hpp>

#include <algorithm>
#include <numeric>

namespace stepscope::data {
namespace {

// Unlike std::shuffle, this gives the same order with every standard library.
void shuffle(std::vector<std::int64_t>& order, std::uint64_t seed, std::int64_t epoch) {
  Generator generator{seed};
  generator.advance(epoch * order.size());
  for (std::size_t count = order.size(); count > 1; --count) {
    std::swap(order[count - 1], order[generator.next_bits() % count]);
  }
}

}  // namespace

std::int64_t batches_per_epoch(const LoaderState& loader) {
  const LoaderOptions& options = loader.options;
  const std::int64_t examples = loader.dataset->size();
  const std::int64_t full = examples / options.world_size / options.batch_size;
  const bool has_rest = full * options.batch_size * options.world_size < examples;
  return full + (has_rest && !options.drop_last ? 1 : 0);
}

BatchPlan Sampler::next() {
  if (used_ == order_.size()) start_epoch();
  const LoaderOptions& options = loader_.options;
  const auto share =
      std::min<std::size_t>(options.batch_size, (order_.size() - used_) / options.world_size);
  const auto first = order_.begin() + used_ + options.rank * share;
  used_ += options.world_size * share;
  return {.number = next_number_++, .epoch = epoch_, .indices = {first, first + share}};
}

void Sampler::start_epoch() {
  const LoaderOptions& options = loader_.options;
  const std::int64_t batches = batches_per_epoch(loader_);
  next_number_ = ++epoch_ * batches;
  used_ = 0;
  order_.resize(loader_.dataset->size());
  std::iota(order_.begin(), order_.end(), 0);
  if (options.shuffle) shuffle(order_, *options.seed, epoch_);
  if (options.drop_last) order_.resize(batches * options.batch_size * options.world_size);
  for (std::size_t i = 0; order_.size() % options.world_size != 0; ++i) order_.push_back(order_[i]);
}

}  // namespace stepscope::data
