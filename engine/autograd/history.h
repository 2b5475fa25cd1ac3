// Ties tensors to the graph, and keeps that right when memory that views share changes in place.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "engine/autograd/node.h"

namespace stepscope::engine {

// The node that takes this tensor's gradient; null if it needs none.
const std::shared_ptr<Node>& gradient_edge(const Tensor& tensor);
Node::Edges gradient_edges(std::span<const Tensor> tensors);

// Whether this thread builds graphs and one of the tensors requires a gradient.
bool needs_history(std::span<const Tensor> tensors);

// A tensor in the memory of `input` that follows later changes to its history.
Tensor make_view(const Tensor& input, const Layout& layout);

// Whether a change in place to one tensor would become a part of the other's history.
bool share_history(const Tensor& first, const Tensor& second);

// Throws if changing `target` in place could not be differentiated.
void check_overwritable(std::string_view operation, const Tensor& target);

// Records that `target` now holds values whose gradient goes to `source`, which may be null.
void record_overwrite(const OperatorName& name, const Tensor& target, std::shared_ptr<Node> source,
                      stepscope_origin origin);

}  // namespace stepscope::engine
