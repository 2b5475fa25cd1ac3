#include "engine/data/batch_maker.h"

#include <fmt/ranges.h>
#include <stepscope/autograd.hpp>
#include <stepscope/precision.hpp>
#include <stepscope/probe.hpp>
#include <stepscope/random.hpp>

#include <atomic>
#include <cstdio>
#include <utility>

#include "engine/backend/random_bits.h"
#include "engine/core/tensor_impl.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/transfer.h"
#include "engine/ops/generator_scope.h"

namespace stepscope::data {
namespace {

// A dataset's get_batch stands between make_batch and fetch_example, and is the user's to override.
struct BatchContext {
  std::uint64_t epoch_seed;
  std::stop_token stop;
};

thread_local const BatchContext* current_batch = nullptr;

// Gives this thread a default generator and a batch until the end of the block.
class FetchScope {
 public:
  FetchScope(std::uint64_t seed, const BatchContext* batch)
      : generator_{seed}, outer_{std::exchange(current_batch, batch)} {}
  ~FetchScope() { current_batch = outer_; }
  FetchScope(const FetchScope&) = delete;
  FetchScope& operator=(const FetchScope&) = delete;

 private:
  Generator generator_;
  engine::GeneratorScope as_default_{generator_};
  const BatchContext* outer_;
};

[[noreturn]] void rethrow_naming(const std::vector<std::int64_t>& indices) {
  try {
    throw;
  } catch (const LoaderError&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(LoaderError{indices, error.what()});
  } catch (...) {
    std::throw_with_nested(LoaderError{indices, "an exception that is no std::exception"});
  }
}

Batch fetch_batch(const LoaderState& loader, const BatchPlan& plan, std::stop_token stop) try {
  // The complement keeps these numbers apart from the shuffle's, and a batch's from its examples'.
  const BatchContext batch{engine::random_bits(~*loader.options.seed, plan.epoch), std::move(stop)};
  const FetchScope scope{engine::random_bits(~batch.epoch_seed, plan.indices.at(0)), &batch};
  // A worker does not see the modes of the loop's thread, so no batch may depend on them.
  const NoGrad no_grad;
  const Autocast off{DType::f32};
  const MemoryRoleScope role{MemoryRole::input};
  return loader.dataset->get_batch(plan.indices);
} catch (...) {
  rethrow_naming(plan.indices);
}

bool try_to_pin(Tensor& tensor) {
  if (!engine::gpu::first_device_in_use()) return engine::storage_of(tensor).pin();
  try {
    if (!engine::storage_of(tensor).is_pinned_for_gpu()) tensor = engine::gpu::pinned_copy(tensor);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

void pin(Tensor& tensor) {
  if (!tensor.defined() || !tensor.device().is_cpu() || try_to_pin(tensor)) return;
  static std::atomic_flag has_warned;
  if (has_warned.test_and_set()) return;
  std::fputs("stepscope: a batch stays unpinned, as no more memory may be locked (ulimit -l)\n",
             stderr);
}

}  // namespace

LoaderError::LoaderError(std::vector<std::int64_t> indices, std::string_view cause)
    : std::runtime_error{fmt::format("Loader: example{} {}: {}", indices.size() == 1 ? "" : "s",
                                     fmt::join(indices, ", "), cause)},
      indices_{std::move(indices)} {}

void MadeBatch::label_span() const {
  const auto bytes = [](const Tensor& tensor) { return tensor.defined() ? tensor.nbytes() : 0; };
  if (is_recording()) stepscope_label(number, bytes(batch.input) + bytes(batch.target));
}

MadeBatch make_batch(const LoaderState& loader, const BatchPlan& plan, std::stop_token stop) {
  const Scope work{loader.work_site};
  MadeBatch made{.number = plan.number, .epoch = plan.epoch};
  try {
    made.batch = fetch_batch(loader, plan, std::move(stop));
  } catch (...) {
    made.error = std::current_exception();
  }
  if (loader.options.pin_memory) {
    pin(made.batch.input);
    pin(made.batch.target);
  }
  made.label_span();
  return made;
}

Example fetch_example(const Dataset& dataset, std::int64_t index) {
  if (current_batch == nullptr) return dataset.get(index);
  if (current_batch->stop.stop_requested()) throw LoaderError{{index}, "the loop has ended"};
  // With no batch, other examples that this one fetches draw on from its numbers.
  const FetchScope scope{engine::random_bits(current_batch->epoch_seed, index), nullptr};
  try {
    return dataset.get(index);
  } catch (...) {
    rethrow_naming({index});
  }
}

}  // namespace stepscope::data
