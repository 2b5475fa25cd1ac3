#include "dialects/pytorch/habits.h"

#include <string>

#include "base/text.h"
#include "dialects/gpu/call_names.h"
#include "dialects/pytorch/operator_forms.h"

namespace stepscope::inline dialects::pytorch {
namespace {

std::string_view without_namespace(std::string_view name) {
  return name.substr(name.rfind(':') + 1);
}

}  // namespace

bool is_fused_update(std::string_view name) {
  return without_namespace(name).starts_with("_fused_");
}

bool works_in_place(std::string_view name) { return name.ends_with('_'); }

bool is_compiled_function(std::string_view name) { return name == "CompiledFunction"; }

bool tests_for_overflow(std::string_view name) {
  return name == "aten::_amp_foreach_non_finite_check_and_unscale_";
}

bool inspects_element(std::string_view name) {
  constexpr std::string_view names =
      " select as_strided item _local_scalar_dense is_nonzero eq ne lt le gt ge ";
  return take(name, "aten::") && contains(names, ' ' + std::string{name} + ' ');
}

Reading reading_of(std::string_view name) {
  if (selects_by_value(name)) return Reading::size;
  if (is_explicit_sync(name)) return Reading::nothing;
  name = without_namespace(name);
  if (name == "item" || name == "_local_scalar_dense") return Reading::number;
  if (name == "is_nonzero" || name == "equal" || name == "allclose") return Reading::truth;
  return name == "to" || name == "_to_copy" || name == "copy_" ? Reading::copy : Reading::other;
}

bool is_grad_scaler_file(std::string_view file) { return file.ends_with("grad_scaler.py"); }

bool is_transformers_trainer_file(std::string_view file) {
  return file.ends_with("transformers/trainer.py");
}

bool calls_module(std::string_view file, std::string_view function) {
  return function.ends_with("_call_impl") && file.ends_with("nn/modules/module.py");
}

bool looks_up_tokens(std::string_view name) { return without_namespace(name) == "embedding"; }

}  // namespace stepscope::inline dialects::pytorch
