#include "engine/data/batch_source.h"

#include <stepscope/probe.hpp>

#include <algorithm>
#include <utility>

namespace stepscope::data {

BatchSource::BatchSource(std::shared_ptr<LoaderState> loader, std::int64_t count)
    : loader_{std::move(loader)}, sampler_{*loader_}, count_{count} {}

Batch BatchSource::next() {
  MadeBatch made = wait_for_next();
  ++delivered_;
  // After the wait, since a worker that this wakes may take the loop's core for a while.
  if (workers_) keep_workers_ahead();
  // An epoch counts once the loop reaches it, however far ahead the workers are.
  if (made.epoch > latest_epoch_) {
    latest_epoch_ = made.epoch;
    loader_->next_epoch = made.epoch + 1;
  }
  if (made.error) std::rethrow_exception(made.error);
  return std::move(made.batch);
}

MadeBatch BatchSource::wait_for_next() {
  const Scope wait{loader_->wait_site};
  if (loader_->options.workers > 0 && !workers_) {
    workers_.emplace(*loader_);
    keep_workers_ahead();
  }
  MadeBatch made = workers_ ? workers_->take() : make_batch(*loader_, sampler_.next());
  made.label_span();
  counter("loader.held_batches", static_cast<double>(made.held_batches));
  return made;
}

void BatchSource::keep_workers_ahead() {
  const std::int64_t ahead =
      std::int64_t{loader_->options.workers} * loader_->options.prefetch_factor;
  for (; submitted_ < std::min(delivered_ + ahead, count_); ++submitted_) {
    workers_->submit(sampler_.next());
  }
}

}  // namespace stepscope::data
