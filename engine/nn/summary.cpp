#include <fmt/format.h>
#include <stepscope/autograd.hpp>
#include <stepscope/nn/summary.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <ostream>

#include "engine/core/tracer.h"

namespace stepscope::nn {
namespace {

std::vector<Shape> shapes_of(std::span<const Tensor> tensors) {
  std::vector<Shape> shapes;
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) shapes.push_back(tensor.shape());
  }
  return shapes;
}

class LayerLister final : public engine::Tracer {
 public:
  explicit LayerLister(std::vector<LayerSummary>& layers) : layers_{layers} {}

  void enter(const engine::Region& region, std::span<const Tensor> inputs) override {
    if (!region.module) {
      open_.emplace_back();
      return;
    }
    open_.emplace_back(layers_.size());
    layers_.push_back({.path = std::string{region.path},
                       .type = region.module->type_name(),
                       .depth = depth_++,
                       .parameters = region.module->parameter_count(),
                       .inputs = shapes_of(inputs)});
  }

  void leave(std::span<const Tensor> outputs) override {
    if (const std::optional<std::size_t> layer = open_.back()) {
      layers_[*layer].outputs = shapes_of(outputs);
      --depth_;
    }
    open_.pop_back();
  }

 private:
  std::vector<LayerSummary>& layers_;
  std::vector<std::optional<std::size_t>> open_;  // Nothing for a composite operator.
  int depth_ = 0;
};

std::string join(const std::vector<Shape>& shapes) {
  std::string text;
  for (const Shape& shape : shapes) text += (text.empty() ? "" : " ") + to_string(shape);
  return text;
}

}  // namespace

Summary summarize(const std::function<void()>& forward) {
  Summary summary;
  {
    LayerLister lister{summary.layers};
    const MetaScope no_data;
    const NoGrad no_grad;
    const engine::TracerScope traced{&lister};
    forward();
  }
  return summary;
}

std::string to_string(const Summary& summary) {
  using Row = std::array<std::string, 4>;
  std::vector<Row> rows{Row{"Layer", "Parameters", "Input", "Output"}};
  for (const LayerSummary& layer : summary.layers) {
    const std::string name = layer.path.empty() ? layer.type : layer.path + " (" + layer.type + ")";
    rows.push_back({std::string(2 * layer.depth, ' ') + name, std::to_string(layer.parameters),
                    join(layer.inputs), join(layer.outputs)});
  }
  std::array<std::size_t, 3> widths{};
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string table;
  for (const Row& row : rows) {
    table += fmt::format("{:<{}}  {:>{}}  {:<{}}  {}\n", row[0], widths[0], row[1], widths[1],
                         row[2], widths[2], row[3]);
  }
  return table;
}

std::ostream& operator<<(std::ostream& out, const Summary& summary) {
  return out << to_string(summary);
}

}  // namespace stepscope::nn
