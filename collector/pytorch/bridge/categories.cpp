#include "categories.h"

#include <c10/core/GradMode.h>

#include "storages.h"

namespace stepscope::bridge {
namespace {

// A batch stays one when it is moved or scaled, and a metric belongs with the results it is made
// of.
stepscope_category inherit_category(Inputs inputs) {
  unsigned seen = 0;
  for_each_tensor(inputs, [&](const c10::TensorImpl& tensor) {
    if (const auto address = address_of(tensor)) seen |= 1U << category_at(*address);
  });
  const auto has = [&](stepscope_category category) { return (seen >> category & 1U) != 0; };
  if (has(STEPSCOPE_CATEGORY_ACTIVATION)) return STEPSCOPE_CATEGORY_ACTIVATION;
  if (has(STEPSCOPE_CATEGORY_GRADIENT) || has(STEPSCOPE_CATEGORY_TEMPORARY))
    return STEPSCOPE_CATEGORY_TEMPORARY;
  return has(STEPSCOPE_CATEGORY_INPUT) ? STEPSCOPE_CATEGORY_INPUT : STEPSCOPE_CATEGORY_UNKNOWN;
}

}  // namespace

void learn_inputs(Inputs inputs, stepscope_category category) {
  for_each_tensor(inputs, [&](const c10::TensorImpl& tensor) {
    if (const auto address = address_of(tensor)) learn_category(*address, category);
  });
}

void learn_averages(std::string_view name, Inputs inputs) {
  const bool blends = name == "aten::add_" || name == "aten::lerp_" ||
                      name == "aten::_foreach_add_" || name == "aten::_foreach_lerp_";
  if (!blends || inputs.size() < 2) return;
  bool reads_weights = false;
  for_each_tensor(inputs.slice(1, 1), [&](const c10::TensorImpl& tensor) {
    const auto address = address_of(tensor);
    reads_weights |= address && category_at(*address) == STEPSCOPE_CATEGORY_PARAMETER;
  });
  if (!reads_weights) return;
  for_each_tensor(inputs.slice(0, 1), [&](const c10::TensorImpl& tensor) {
    const auto address = address_of(tensor);
    if (address && category_at(*address) == STEPSCOPE_CATEGORY_UNKNOWN)
      learn_category(*address, STEPSCOPE_CATEGORY_PARAMETER);
  });
}

stepscope_category categorize_call(Inputs inputs, bool is_in_module, Activity activity,
                                   const Call* outer) {
  if (activity == Activity::making_buckets) return STEPSCOPE_CATEGORY_GRADIENT;
  if (activity == Activity::gathering_weights) return STEPSCOPE_CATEGORY_PARAMETER;
  if (activity == Activity::loading) {
    learn_inputs(inputs, STEPSCOPE_CATEGORY_INPUT);
    return STEPSCOPE_CATEGORY_INPUT;
  }
  // Inside an update or a backward pass, only a closure or a checkpoint turns gradients on.
  const bool is_past_forward =
      activity == Activity::updating || (outer != nullptr && outer->is_in_backward);
  const bool is_forward = c10::GradMode::is_enabled() ? is_in_module || needs_gradient(inputs)
                                                      : is_in_module && !is_past_forward;
  if (is_forward) {
    // Weights are not known as such until their model is called, and may be copied or wrapped
    // first.
    for_each_tensor(inputs, [&](const c10::TensorImpl& tensor) {
      const auto address = address_of(tensor);
      if (address && (is_in_module || !tensor.requires_grad()))
        learn_category(*address, STEPSCOPE_CATEGORY_INPUT);
    });
    return STEPSCOPE_CATEGORY_ACTIVATION;
  }
  if (outer != nullptr) return outer->category;
  return activity == Activity::updating ? STEPSCOPE_CATEGORY_TEMPORARY : inherit_category(inputs);
}

}  // namespace stepscope::bridge
