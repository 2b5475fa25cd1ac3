#include <stepscope/data/loader.hpp>
#include <stepscope/probe.hpp>
#include <stepscope/random.hpp>

#include "engine/core/errors.h"
#include "engine/data/batch_source.h"

namespace stepscope::data {
namespace {

void expect_at_least(std::int64_t least, const char* what, std::int64_t value) {
  if (value >= least) return;
  engine::fail("Loader", "{} must be {} or more, but is {}", what, least, value);
}

void check(const LoaderOptions& options) {
  expect_at_least(1, "batch_size", options.batch_size);
  expect_at_least(0, "workers", options.workers);
  expect_at_least(1, "prefetch_factor", options.prefetch_factor);
  expect_at_least(1, "world_size", options.world_size);
  if (options.rank < 0 || options.rank >= options.world_size) {
    engine::fail("Loader", "rank must be in [0, {}), but is {}", options.world_size, options.rank);
  }
  if (options.world_size > 1 && options.shuffle && !options.seed) {
    engine::fail("Loader", "{} ranks need a seed to shuffle alike", options.world_size);
  }
}

class Transformed final : public Dataset {
 public:
  Transformed(std::shared_ptr<const Dataset> source, std::function<Example(Example)> transform)
      : source_{std::move(source)}, transform_{std::move(transform)} {}
  std::int64_t size() const override { return source_->size(); }
  Example get(std::int64_t index) const override { return transform_(source_->get(index)); }

 private:
  std::shared_ptr<const Dataset> source_;
  std::function<Example(Example)> transform_;
};

}  // namespace

Loader::Loader(std::shared_ptr<const Dataset> dataset, const LoaderOptions& options,
               std::source_location where)
    : state_{std::make_shared<LoaderState>(LoaderState{
          .dataset = std::move(dataset),
          .options = options,
          .wait_site =
              site_of("Loader.next", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_LOADER_WAIT, where),
          .work_site =
              site_of("Loader.make_batch", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_LOADER_WORK, where),
      })} {
  if (state_->dataset == nullptr) engine::fail("Loader", "the dataset is null");
  check(options);
  if (!options.seed) state_->options.seed = default_generator().next_bits();
  if (options.transform) {
    state_->dataset = std::make_shared<Transformed>(state_->dataset, options.transform);
  }
}

std::int64_t Loader::size() const { return batches_per_epoch(*state_); }

void Loader::set_epoch(std::int64_t epoch) {
  expect_at_least(0, "the epoch", epoch);
  state_->next_epoch = epoch;
}

Batches Loader::take(std::int64_t count) {
  expect_at_least(0, "the number of batches", count);
  if (count > 0 && size() == 0) {
    engine::fail("Loader", "{} examples do not make a batch of {}", state_->dataset->size(),
                 state_->options.batch_size);
  }
  return {state_, count};
}

Batches::Iterator::Iterator(std::shared_ptr<LoaderState> loader, std::int64_t count)
    : source_{std::make_unique<BatchSource>(std::move(loader), count)} {
  ++*this;
}

Batches::Iterator::~Iterator() { finish_batch(); }

Batches::Iterator& Batches::Iterator::operator++() {
  finish_batch();
  if (!source_->is_used_up()) batch_ = source_->next();
  return *this;
}

void Batches::Iterator::finish_batch() {
  if (!batch_) return;
  batch_.reset();  // Before the next is made, which can then reuse its memory.
  stepscope_batch_done();
}

}  // namespace stepscope::data
