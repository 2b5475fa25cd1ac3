#include "dialects/pytorch/pauses.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::inline dialects::pytorch {
namespace {

using trace::Role;

struct KnownFunction {
  std::string_view file;  // Its end.
  std::string_view function;
  Role role;
};

constexpr auto known_functions = std::to_array<KnownFunction>({
    {"torch/serialization.py", "save", Role::checkpoint},
    {"safetensors/torch.py", "save_file", Role::checkpoint},
    {"safetensors/torch.py", "save_model", Role::checkpoint},
    {"checkpoint/state_dict_saver.py", "save", Role::checkpoint},
    {"checkpoint/state_dict_saver.py", "async_save", Role::checkpoint},
    {"transformers/modeling_utils.py", "save_pretrained", Role::checkpoint},
    {"transformers/trainer.py", "_save_checkpoint", Role::checkpoint},
    {"transformers/trainer.py", "save_model", Role::checkpoint},
    {"accelerate/accelerator.py", "save_state", Role::checkpoint},
    {"trainer/trainer.py", "save_checkpoint", Role::checkpoint},
    {"transformers/trainer.py", "evaluate", Role::evaluation},
    {"loops/evaluation_loop.py", "run", Role::evaluation},
});

// What people call their own ranges and functions.
constexpr auto evaluation_names = std::to_array<std::string_view>(
    {"eval", "evaluate", "evaluation", "validate", "validation", "estimate_loss"});

Role role_of_own_name(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "save_checkpoint") return Role::checkpoint;
  return std::ranges::count(evaluation_names, lower) > 0 ? Role::evaluation : Role::none;
}

Role role_of_frame(std::string_view text) {
  const Frame frame = read_frame(text);
  for (const auto& [file, function, role] : known_functions) {
    if (frame.function == function && frame.file.ends_with(file)) return role;
  }
  return frame.code == Code::users ? role_of_own_name(frame.function) : Role::none;
}

Role role_of_range(std::string_view name) {
  if (!take(name, "[pl][profile]")) return role_of_own_name(name);
  if (name == "save_checkpoint") return Role::checkpoint;
  const bool validates = name.ends_with(".validation_step") || name.ends_with(".val_next");
  return validates ? Role::evaluation : Role::none;
}

}  // namespace

Role pause_named(std::string_view name, trace::Kind kind) {
  if (name == "Python GC" || is_explicit_collection(name)) return Role::garbage_collection;
  if (kind == trace::Kind::frame) return role_of_frame(name);
  return kind == trace::Kind::range ? role_of_range(name) : Role::none;
}

bool pickles_tensor(std::string_view frame) {
  return read_frame(frame).file.ends_with("torch/storage.py");
}

Trainer trainer_behind(std::string_view pause) {
  if (contains(pause, "transformers.Trainer") || contains(pause, "transformers/trainer.py"))
    return Trainer::transformers;
  const bool is_lightning = pause.starts_with("[pl]") || pause.starts_with("lightning.Trainer") ||
                            contains(pause, "lightning/");
  return is_lightning ? Trainer::lightning : Trainer::none;
}

bool is_explicit_collection(std::string_view pause) {
  return pause == "gc.collect" || pause == "<built-in function collect>";
}

bool is_background_save(std::string_view pause) { return pause.ends_with("async_save"); }

bool starts_library(std::string_view file, std::string_view function) {
  return file.starts_with("<frozen importlib") || function == "_lazy_init" ||
         function == "init_process_group";
}

bool is_nan_test(std::string_view name) { return name == "aten::isnan"; }

bool reads_nan_test(std::string_view name) {
  return name == "aten::_is_any_true" || name == "aten::any" || name == "aten::item";
}

}  // namespace stepscope::inline dialects::pytorch
