#include "dialects/pytorch/stacks.h"

#include <algorithm>
#include <array>

#include "base/parse_number.h"

namespace stepscope::inline dialects::pytorch {
namespace {

// The profiler strips the folders of sys.path, so a library is known by its first component.
constexpr std::string_view libraries =
    " torch torchvision triton numpy lightning pytorch_lightning lightning_fabric tqdm PIL"
    " typing_extensions"
    // Python's own, that a training loop may pass through.
    " _collections_abc _weakrefset abc argparse ast asyncio codecs collections concurrent"
    " contextlib copy copyreg ctypes dataclasses dis encodings enum fnmatch functools genericpath"
    " importlib inspect json linecache logging multiprocessing os pathlib pickle posixpath queue"
    " random re runpy selectors shutil signal socket subprocess tempfile threading tokenize"
    " traceback types typing unittest uuid warnings weakref ";
constexpr auto library_folders =
    std::to_array<std::string_view>({"-packages/", "/lib/python", "/torch/", "/torchinductor_"});

constexpr auto machinery = std::to_array<std::string_view>(
    {"/torch/nn/functional.py", "/torch/nn/parallel/", "/torch/nn/utils/", "/torch/autograd/",
     "/torch/amp/", "/torch/cuda/amp/", "/torch/distributed/", "/torch/distributions/",
     "/torch/_dynamo/", "/torch/_functorch/", "/torch/_inductor/", "/torch/_ops.py",
     "/torch/profiler/", "/torchinductor_"});

bool is_library(std::string_view file) {
  const std::string first = ' ' + std::string{file.substr(0, file.find_first_of("/."))} + ' ';
  return file.starts_with('<') || libraries.find(first) != std::string_view::npos ||
         std::ranges::any_of(library_folders,
                             [&](auto part) { return file.find(part) != std::string_view::npos; });
}

Code code_of(std::string_view file, std::string_view function) {
  const std::string path = '/' + std::string{file};
  const auto is_in = [&](std::string_view part) { return path.find(part) != std::string::npos; };
  // The name of each of our package's files starts with an underscore, wherever it is installed.
  if (is_in("/stepscope/_") || is_in("/stepscope/python/")) return Code::recorder;
  if (!is_library(file)) return Code::users;
  if (is_in("/torch/nn/modules/module.py") && function.ends_with("_call_impl"))
    return Code::module_call;
  if (is_in("/torch/autograd/") && function.ends_with("backward")) return Code::backward;
  if (is_in("/torch/optim/") && !function.ends_with("state_dict")) return Code::optimizer;
  return std::ranges::any_of(machinery, is_in) ? Code::machinery : Code::library;
}

}  // namespace

bool is_wrapper(std::string_view function) {
  constexpr std::string_view wrappers =
      " wrapper wrapped wrapped_fn wrap inner _inner _fn func decorate_context decorated"
      " decorator __call__ __enter__ __exit__ _wrapped_call_impl _call_impl stepscope_hook "
      "_use_grad ";
  const std::string_view name = function.substr(function.rfind('.') + 1);
  return wrappers.find(' ' + std::string{name} + ' ') != std::string_view::npos;
}

bool is_pytorch_file(std::string_view file) {
  return file.starts_with("torch/") || file.find("/torch/") != std::string_view::npos;
}

bool is_loader_file(std::string_view file) {
  return file.find("torch/utils/data/") != std::string_view::npos;
}

bool is_fetch_file(std::string_view file) {
  return file.ends_with("torch/utils/data/_utils/fetch.py");
}

bool is_compiled_region(std::string_view range) {
  return range.starts_with("Torch-Compiled Region") || range.starts_with("## Call CompiledFxGraph");
}

bool is_module_frame(std::string_view frame) { return frame.starts_with("nn.Module: "); }

std::string module_path(std::string_view hierarchy) {
  if (hierarchy.find('(') == std::string_view::npos) return std::string{hierarchy};
  std::string path;
  while (!hierarchy.empty()) {
    const std::string_view call = hierarchy.substr(0, hierarchy.find(")::"));
    const std::size_t open = call.find('(');
    if (open == std::string_view::npos) break;
    // The previous call's method comes before the name.
    std::string_view name = call.substr(0, open);
    name.remove_prefix(name.rfind('.') + 1);
    if (name == "TOP") name = call.substr(open + 1);
    if (name != "SELF") path.append(path.empty() ? "" : ".").append(name);
    hierarchy.remove_prefix(std::min(hierarchy.size(), call.size() + 3));
  }
  return path;
}

std::string_view short_file_name(std::string_view file) {
  const std::size_t slash = file.rfind('/');
  const bool is_package = file.ends_with("/__init__.py") && slash > 0;
  return file.substr((is_package ? file.rfind('/', slash - 1) : slash) + 1);
}

Frame read_frame(std::string_view text) {
  const std::size_t close = text.rfind("): ");
  const std::size_t open = text.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) return {text};
  const auto line = parse_number<std::uint32_t>(text.substr(open + 1, close - open - 1));
  if (!line) return {text};
  const std::string_view file = text.substr(0, open);
  const std::string_view function = text.substr(close + 3);
  return {function, file, *line, code_of(file, function)};
}

std::optional<Location> user_location(std::string_view frame) {
  const Frame read = read_frame(frame);
  if (read.code != Code::users) return std::nullopt;
  return Location{read.file, read.line};
}

}  // namespace stepscope::inline dialects::pytorch
