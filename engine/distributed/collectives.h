// Blocking collectives on tensors of any dtype and strides. `what` names the data in errors.
#pragma once

#include <string>
#include <string_view>

#include "engine/distributed/communicator.h"

namespace stepscope::distributed {

// "f32[2, 3]"
std::string form_of(const Tensor& tensor);

void all_reduce(Communicator& communicator, const Tensor& tensor, ReduceOp op);
void broadcast(Communicator& communicator, const Tensor& tensor, int root, std::string_view what);
void barrier(Communicator& communicator, std::string description);

}  // namespace stepscope::distributed
