#include "engine/distributed/reducer.h"

#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/view.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/core/errors.h"
#include "engine/core/tensor_impl.h"
#include "engine/distributed/collectives.h"
#include "engine/ops/map.h"

namespace stepscope::distributed {
namespace {

Tensor place_of(const Tensor& parameter, const Tensor& flat, std::int64_t offset) {
  return view(narrow(flat, 0, offset, parameter.numel()), parameter.shape());
}

}  // namespace

struct Reducer::Pass {
  std::vector<Bucket> buckets;
  std::vector<bool> has_arrived;
  std::vector<std::int64_t> arrivals;
  // How many slots of the next bucket to send are known to be ready.
  std::size_t ready_slots = 0;
  // One of each for every bucket that was sent.
  std::vector<Tensor> sent;
  std::vector<bool> was_complete;  // Whether this rank had all of its gradients.
  std::vector<std::future<void>> results;
};

Reducer::Reducer(Communicator& communicator, std::vector<NamedParameter> parameters,
                 std::int64_t bucket_bytes, const bool& is_syncing)
    : communicator_{communicator},
      parameters_{std::move(parameters)},
      bucket_bytes_{bucket_bytes},
      is_syncing_{is_syncing},
      order_(parameters_.size()) {
  // Until a pass shows better: modules mostly run in the order in which they are listed.
  std::iota(order_.rbegin(), order_.rend(), 0);
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    auto& hook = parameters_[index].tensor.impl().gradient_hook;
    if (!hook.expired()) {
      engine::fail("DataParallel", "'{}' has another DataParallel", parameters_[index].name);
    }
    hook = hooks_.emplace_back(std::make_shared<const engine::GradientHook>(
        engine::GradientHook{[this, index] { on_gradient(index); }}));
  }
}

void Reducer::on_gradient(std::size_t parameter) {
  if (!is_syncing_) return;
  const std::shared_ptr<Pass> pass = pass_.expired() ? begin_pass() : pass_.lock();
  if (pass->has_arrived[parameter]) {
    engine::fail("DataParallel", "'{}' got a second gradient from a backward pass inside this one",
                 parameters_[parameter].name);
  }
  pass->has_arrived[parameter] = true;
  pass->arrivals.push_back(static_cast<std::int64_t>(parameter));

  // A bucket that is ready waits for those before it, so that all ranks send in one order.
  while (pass->sent.size() < pass->buckets.size()) {
    const std::vector<Bucket::Slot>& slots = pass->buckets[pass->sent.size()].slots;
    if (!pass->has_arrived[slots[pass->ready_slots].parameter]) break;
    if (++pass->ready_slots == slots.size()) send_next_bucket(*pass);
  }
}

std::shared_ptr<Reducer::Pass> Reducer::begin_pass() {
  auto pass = std::make_shared<Pass>();
  // Planned afresh, since a parameter may have been frozen, thawed or resized.
  pass->buckets = plan_buckets(parameters_, order_, bucket_bytes_);
  pass->has_arrived.resize(parameters_.size());
  engine::PassEnd::add([this, pass] { finish(*pass); });
  pass_ = pass;
  return pass;
}

// Gradients move into the bucket and come back as views of it, so it takes little extra memory.
void Reducer::send_next_bucket(Pass& pass) {
  static const engine::OperatorName pack{"pack_gradient", STEPSCOPE_ROLE_COPY};
  const Bucket& bucket = pass.buckets[pass.sent.size()];
  const Device device = parameters_[bucket.slots.front().parameter].tensor.device();
  const std::int64_t slot_count = std::ssize(bucket.slots);
  const Tensor flat = empty({bucket.counts_offset + slot_count}, {.device = device});
  flat.declare_role(MemoryRole::gradient);

  const double share = 1.0 / communicator_.placement().world_size;
  std::vector<float> counts;
  for (const Bucket::Slot& slot : bucket.slots) {
    const Tensor& parameter = parameters_[slot.parameter].tensor;
    const Tensor place = place_of(parameter, flat, slot.offset);
    counts.push_back(parameter.grad().defined() ? 1 : 0);
    if (parameter.grad().defined()) {
      engine::map_into(pack, place, engine::Function::mul, {parameter.grad(), share});
      parameter.set_grad({});
    } else {
      zero_(place);
    }
  }
  const Tensor counts_place = narrow(flat, 0, bucket.counts_offset, slot_count);
  pass.was_complete.push_back(std::ranges::count(counts, 0) == 0);
  if (pass.was_complete.back()) {
    fill_(counts_place, 1);
  } else {
    copy_(counts_place, to(tensor(counts), device, {.non_blocking = true}));
  }

  pass.results.push_back(communicator_.start(
      {.kind = Collective::Kind::all_reduce, .description = bucket.description, .tensor = flat}));
  pass.sent.push_back(flat);
  pass.ready_slots = 0;
}

void Reducer::finish(Pass& pass) {
  // What is left holds parameters that this pass did not use.
  while (pass.sent.size() < pass.buckets.size()) send_next_bucket(pass);
  communicator_.wait_for(pass.results);
  for (std::size_t index = 0; index < pass.buckets.size(); ++index) {
    hand_back(pass.buckets[index], std::exchange(pass.sent[index], {}), pass.was_complete[index]);
  }
  adopt_order_of(pass);
}

void Reducer::hand_back(const Bucket& bucket, const Tensor& averages, bool was_complete) {
  // Reading the counts makes the host wait for a GPU.
  std::vector<float> counts;
  if (!was_complete) counts = slice(averages, 0, bucket.counts_offset).to_vector();
  for (std::size_t index = 0; index < bucket.slots.size(); ++index) {
    // What no rank used stays without a gradient, so that optimizers skip it as in one process.
    if (!was_complete && counts[index] == 0) continue;
    const Tensor& parameter = parameters_[bucket.slots[index].parameter].tensor;
    const Tensor average =
        to(place_of(parameter, averages, bucket.slots[index].offset), parameter.dtype());
    average.declare_role(MemoryRole::gradient);
    parameter.set_grad(average);
  }
}

// Buckets fill soonest in the order in which gradients really come, with the unused ones last.
void Reducer::adopt_order_of(const Pass& pass) {
  std::vector<bool> trainable(parameters_.size());
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    trainable[index] = parameters_[index].tensor.requires_grad();
  }
  if (trainable == trainable_in_order_) return;

  std::vector<std::int64_t> observed = pass.arrivals;
  std::ranges::copy_if(order_, std::back_inserter(observed),
                       [&](std::int64_t parameter) { return !pass.has_arrived[parameter]; });
  const Tensor agreed = tensor(observed);
  broadcast(communicator_, agreed, 0, "the order of gradients");
  order_ = agreed.to_vector<std::int64_t>();
  trainable_in_order_ = std::move(trainable);
}

}  // namespace stepscope::distributed
