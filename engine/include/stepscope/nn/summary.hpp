// A table of a model's layers, worked out on meta tensors.
#pragma once

#include <stepscope/nn/module.hpp>

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

namespace stepscope::nn {

// One call of a module.
struct LayerSummary {
  std::string path;  // Empty for an outermost module that has no name.
  std::string type;
  int depth = 0;
  std::int64_t parameters = 0;  // Those of the modules inside it too.
  std::vector<Shape> inputs{};
  std::vector<Shape> outputs{};
};

struct Summary {
  std::vector<LayerSummary> layers;  // In the order in which their calls began.
};

// Lists the modules that `forward` calls. It runs in a MetaScope, so it allocates no tensor memory,
// changes no buffer and draws no random number.
Summary summarize(const std::function<void()>& forward);

// summary(model, empty({16, 3, 128, 128}, {.device = Device::meta()}))
template <class Model, class... Inputs>
Summary summary(Model&& model, const Inputs&... inputs) {
  return summarize([&] { model(inputs...); });
}

std::string to_string(const Summary& summary);
std::ostream& operator<<(std::ostream& out, const Summary& summary);

}  // namespace stepscope::nn
