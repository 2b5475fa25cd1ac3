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

bool is_library(std::string_view file) {
  const std::string first = ' ' + std::string{file.substr(0, file.find_first_of("/."))} + ' ';
  return file.starts_with('<') || libraries.find(first) != std::string_view::npos ||
         std::ranges::any_of(library_folders,
                             [&](auto part) { return file.find(part) != std::string_view::npos; });
}

}  // namespace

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

Frame read_frame(std::string_view text) {
  const std::size_t close = text.rfind("): ");
  const std::size_t open = text.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) return {text};
  const auto line = parse_number<std::uint32_t>(text.substr(open + 1, close - open - 1));
  if (!line) return {text};
  const std::string_view file = text.substr(0, open);
  return {text.substr(close + 3), file, *line, !is_library(file)};
}

std::optional<Location> user_location(std::string_view frame) {
  const Frame read = read_frame(frame);
  if (!read.is_users) return std::nullopt;
  return Location{read.file, read.line};
}

}  // namespace stepscope::inline dialects::pytorch
