// Makes a batch in the same way on any thread.
#pragma once

#include <cstdint>
#include <exception>
#include <stop_token>

#include "engine/data/loader_state.h"
#include "engine/data/sampler.h"

namespace stepscope::data {

struct MadeBatch {
  std::int64_t number = 0;
  std::int64_t epoch = 0;
  Batch batch{};
  std::exception_ptr error{};  // In place of the batch.
  std::int64_t held_batches =
      0;  // Those that finished while the loop waited for this one, or before.

  // Gives the innermost open span the batch's number and size.
  void label_span() const;
};

// Gives up between two examples if `stop` is requested.
MadeBatch make_batch(const LoaderState& loader, const BatchPlan& plan, std::stop_token stop = {});

// `dataset.get(index)`. As a part of make_batch, it has random numbers of its own, and its
// exception gains the index.
Example fetch_example(const Dataset& dataset, std::int64_t index);

}  // namespace stepscope::data
