#include <stepscope/distributed.hpp>

#include <fmt/format.h>

#include <unordered_set>

#include "engine/core/errors.h"
#include "engine/distributed/collectives.h"
#include "engine/distributed/reducer.h"

namespace stepscope::distributed {
namespace {

// Tied parameters count once.
std::vector<NamedParameter> distinct_parameters(const nn::ModuleBase& model) {
  std::vector<NamedParameter> distinct;
  std::unordered_set<const engine::TensorImpl*> seen;
  for (auto& [name, tensor] : model.named_parameters()) {
    if (!distinct.empty() && tensor.device() != distinct[0].tensor.device()) {
      engine::fail("DataParallel", "'{}' is on {}, but '{}' is on {}", distinct[0].name,
                   distinct[0].tensor.device(), name, tensor.device());
    }
    if (seen.insert(&tensor.impl()).second) distinct.push_back({name, tensor});
  }
  return distinct;
}

}  // namespace

DataParallel::DataParallel(nn::ModuleBase& model, ProcessGroup group, DataParallelOptions options)
    : model_{&model}, communicator_{group.communicator_} {
  if (options.bucket_bytes < 1) {
    engine::fail("DataParallel", "bucket_bytes must be 1 or more, but is {}", options.bucket_bytes);
  }
  if (!communicator_) return;
  reducer_ = std::make_unique<Reducer>(*communicator_, distinct_parameters(model),
                                       options.bucket_bytes, is_syncing_);
  broadcast_state();
}

DataParallel::~DataParallel() = default;

void DataParallel::broadcast_state() const {
  if (!communicator_) return;
  for (const auto& [name, tensor] : model_->state_dict()) {
    broadcast(*communicator_, tensor, 0, fmt::format("'{}' ({})", name, form_of(tensor)));
  }
  barrier(*communicator_, "the end of the model's parameters and buffers");
}

}  // namespace stepscope::distributed
