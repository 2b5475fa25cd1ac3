#include "importers/snapshot/stacks.h"

#include <algorithm>
#include <array>
#include <limits>

#include "dialects/pytorch/memory_names.h"
#include "dialects/pytorch/stacks.h"
#include "importers/snapshot/limits.h"

namespace stepscope::importers::snapshot {
namespace {

using pickle::Value;

constexpr auto python_functions = std::to_array<std::pair<std::string_view, Setting>>({
    {"forward", Setting::forward},
    {"_call_impl", Setting::forward},
    {"backward", Setting::backward},
    {"_engine_run_backward", Setting::backward},
    {"zero_grad", Setting::zero_grad},
    {"from_pretrained", Setting::weights},
    {"_alloc_padded_unsharded_flat_param", Setting::weights},
    {"_use_low_precision_shard", Setting::weights},
    {"alloc_all_gather_outputs", Setting::weights},
    {"foreach_all_gather", Setting::weights},
    {"foreach_all_gather_copy_out", Setting::weights},
    {"_ddp_init_helper", Setting::gradient_buckets},
});

constexpr auto native_prefixes = std::to_array<std::pair<std::string_view, Setting>>({
    {"torch::autograd::Engine::", Setting::backward},
    {"torch::autograd::THPVariable_to(", Setting::transfer},
    {"torch::autograd::THPVariable_cuda(", Setting::transfer},
    {"c10d::Reducer::initialize_buckets", Setting::gradient_buckets},
    {"at::cuda::getCurrentCUDABlasHandle", Setting::workspace},
    {"at::cuda::getCUDABlasLtWorkspace", Setting::workspace},
});

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

Setting setting_by_name(std::string_view function) {
  for (const auto& [name, setting] : python_functions) {
    if (function == name) return setting;
  }
  for (const std::string_view words : {"init_weight", "load_weight", "load_model"}) {
    if (contains(function, words)) return Setting::weights;
  }
  for (const auto& [prefix, setting] : native_prefixes) {
    if (function.starts_with(prefix)) return setting;
  }
  return Setting::other;
}

// Empty unless the function is `prefix`, a name and `suffix`.
std::string_view name_between(std::string_view function, std::string_view prefix,
                              std::string_view suffix) {
  if (!function.starts_with(prefix)) return {};
  function.remove_prefix(prefix.size());
  const std::string_view name = function.substr(0, function.find(':'));
  return function.substr(name.size()).starts_with(suffix) ? name : "";
}

std::string operator_in(std::string_view function) {
  std::string_view name = name_between(function, "at::_ops::", "::call(");
  if (name.empty())
    return std::string{name_between(function, "torch::autograd::generated::", "::apply(")};
  // An overload, as in mul_Tensor, begins with a capital.
  const auto* const overload = std::ranges::adjacent_find(
      name, [](char first, char second) { return first == '_' && second >= 'A' && second <= 'Z'; });
  return "aten::" + std::string{name.begin(), overload};
}

}  // namespace

Stacks::Stacks(pickle::Document& document, trace::Catalog& catalog)
    : document_{document},
      catalog_{catalog},
      filename_key_{document.add_text("filename")},
      name_key_{document.add_text("name")},
      line_key_{document.add_text("line")} {}

Stack Stacks::of(Value frames) {
  if (document_.items(frames).empty()) return {};
  const auto [entry, is_new] = stacks_.try_emplace(document_.contents_id(frames));
  if (is_new) entry->second = describe(frames);
  return entry->second;
}

Stack Stacks::describe(Value frames) {
  Stack stack{.setting = Setting::other};
  trace::Site owner{.kind = trace::Kind::op};
  std::string_view called;
  bool is_past_native_call = false;
  for (const Value frame : document_.items(frames)) {
    const File& file = file_of(frame);
    const Function& function = function_of(frame);
    // The innermost tells: a closure runs the model inside the optimizer.
    if (stack.setting <= Setting::transfer)
      stack.setting = std::max(stack.setting, setting_of(file, function, !is_past_native_call));
    if (file.code == Code::native) {
      if (!is_past_native_call && !function.native_operator.empty())
        called = function.native_operator;
      continue;
    }

    is_past_native_call = true;
    // A loss or a softmax that is written out is known only by the name of its function.
    if (function.is_softmax && file.code != Code::pytorch) called = function.name;
    if (owner.file != trace::TextId{}) continue;
    if (file.code == Code::user) {
      owner.file = catalog_.intern(file.path);
      owner.line = line_of(frame);
      continue;
    }
    if (called.empty()) called = file.operator_of(function.name);
    // Where a library holds the model, the user's line is the same for all of it.
    if (file.code == Code::library && function.name == "forward" &&
        stack.module == trace::TextId{}) {
      stack.module = catalog_.intern(file.path.substr(file.path.rfind('/') + 1) + ':' +
                                     std::to_string(line_of(frame)));
    }
  }
  owner.name = catalog_.intern(called);
  if (!called.empty() || owner.file != trace::TextId{}) stack.owner = catalog_.intern(owner);
  return stack;
}

Setting Stacks::setting_of(const File& file, const Function& function, bool is_innermost) {
  if (function.setting != Setting::other) return function.setting;
  if (file.loads_data) return Setting::loader;
  const std::string_view name = function.name;
  if (file.defines_modules && (name == "_apply" || name == "__init__")) return Setting::weights;
  if (is_innermost && file.defines_replicas && name == "_pre_forward")
    return Setting::gradient_buckets;
  if (name == "__deepcopy__" && file.path.ends_with("/nn/parameter.py")) return Setting::weights;
  if (file.defines_optimizer && (file.code == Code::pytorch || name == "step"))
    return Setting::optimizer;
  return Setting::other;
}

const Stacks::File& Stacks::file_of(Value frame) {
  const Value text = document_.find(frame, filename_key_);
  const auto [entry, is_new] = files_.try_emplace(text);
  File& file = entry->second;
  if (!is_new) return file;
  std::string path{document_.text(text).substr(0, max_name_bytes)};
  std::ranges::replace(path, '\\', '/');
  const bool is_notebook = path.starts_with("<ipython-input") || path == "<stdin>";
  if (!is_notebook && !path.ends_with(".py")) return file;
  const std::string rooted = '/' + path;
  if (is_notebook || pytorch::user_location(path + "(1): f")) {
    file.code = Code::user;
  } else {
    file.code = contains(rooted, "/torch/") ? Code::pytorch : Code::library;
  }
  file.defines_modules = contains(rooted, "/torch/nn/modules/");
  file.defines_replicas = rooted.ends_with("/torch/nn/parallel/distributed.py");
  if (rooted.ends_with("/torch/nn/modules/linear.py")) file.layer = "linear";
  if (rooted.ends_with("/torch/nn/modules/conv.py")) file.layer = "conv";
  file.defines_optimizer = contains(rooted, "/optim");
  file.loads_data = contains(rooted, "/torch/utils/data/");
  file.path = std::move(path);
  return file;
}

const Stacks::Function& Stacks::function_of(Value frame) {
  const Value text = document_.find(frame, name_key_);
  const auto [entry, is_new] = functions_.try_emplace(text);
  if (is_new) {
    const std::string_view name = document_.text(text).substr(0, max_name_bytes);
    const bool is_python = !contains(name, "::");
    entry->second = {
        setting_by_name(name), name, operator_in(name),
        is_python && pytorch::traits_of(name).has(pytorch::Trait::loss, pytorch::Trait::softmax)};
  }
  return entry->second;
}

std::uint32_t Stacks::line_of(Value frame) const {
  return std::clamp<std::int64_t>(document_.integer(document_.find(frame, line_key_)).value_or(0),
                                  0, std::numeric_limits<std::int32_t>::max());
}

}  // namespace stepscope::importers::snapshot
