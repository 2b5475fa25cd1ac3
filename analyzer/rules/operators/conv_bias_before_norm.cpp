// A convolution's bias, which the batch norm after it subtracts again with the mean.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/operators/optimizer_loops.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;

struct Layer {
  SpanIndex convolution = no_span;
  SpanIndex norm = no_span;
  SpanIndex derivative = no_span;
};

// The next operator on the thread to read a tensor with as many dimensions, other than to convert
// it.
SpanIndex next_reader(const LinkedRank& rank, const Operators& operators, SpanIndex convolution) {
  constexpr SpanIndex reach = 2'000;  // Spans, most of them Python frames.
  const std::vector<trace::Span>& spans = rank.events.spans;
  const std::size_t dimensions = operators.first_shape(convolution).size();
  const auto is_alike = [&](const Shape& shape) { return shape.size() == dimensions; };
  std::int64_t busy_until_ns = spans[convolution].end_ns();
  for (SpanIndex at = convolution + 1; at < spans.size() && at - convolution < reach; ++at) {
    if (spans[at].thread != spans[convolution].thread || spans[at].start_ns < busy_until_ns ||
        !operators.is_operator(at))
      continue;
    busy_until_ns = spans[at].end_ns();
    const bool converts = only_converts(rank.name(spans[at]));
    if (!converts && std::ranges::any_of(operators.shapes(at), is_alike)) return at;
  }
  return no_span;
}

// Its inputs are the image, the weight and the bias.
bool has_bias(std::span<const Shape> inputs) {
  return inputs.size() > 2 && inputs[0].size() > 2 && inputs[2].size() == 1;
}

bool feeds_norm(const Operators& operators, const Layer& layer) {
  const std::span<const Shape> inputs = operators.shapes(layer.convolution);
  const Shape read = operators.first_shape(layer.norm);
  if (read.size() != inputs[0].size() || read[0] != inputs[0][0] || read[1] != inputs[2][0])
    return false;
  // A trace has no shapes of outputs, but the gradient that comes back has the same.
  const Shape gradient =
      layer.derivative == no_span ? Shape{} : operators.first_shape(layer.derivative);
  return gradient.empty() || gradient == read;
}

struct Search {
  std::vector<Layer> layers;
  bool lacks_shapes = false;
};

// Old versions of PyTorch differentiate operators inside the convolution.
void note_derivative(const LinkedRank& rank, SpanIndex derivative,
                     std::map<SpanIndex, Layer>& by_forward) {
  for (SpanIndex op = rank.attribution.forward[derivative]; op != no_span;
       op = rank.nesting.parent[op]) {
    if (const auto found = by_forward.find(op); found != by_forward.end())
      found->second.derivative = derivative;
  }
}

Search find_layers(const LinkedRank& rank, const Operators& operators) {
  Search search;
  std::map<SpanIndex, Layer> by_forward;
  for (const Interval& period : rank.steady.parts()) {
    for (const SpanIndex at : rank.spans_in(period)) {
      const trace::Site& site = rank.site(rank.events.spans[at]);
      if (site.kind == Kind::backward) note_derivative(rank, at, by_forward);
      if (site.kind != Kind::op || site.role != Role::convolution ||
          rank.attribution.of(at).phase == Phase::backward)
        continue;
      search.lacks_shapes |= operators.shapes(at).empty();
      if (!has_bias(operators.shapes(at))) continue;
      const SpanIndex reader = next_reader(rank, operators, at);
      if (reader != no_span && operators.form(reader) == Form::batch_norm)
        by_forward[at] = {at, reader};
    }
  }
  for (const auto& [convolution, layer] : by_forward) {
    if (feeds_norm(operators, layer)) search.layers.push_back(layer);
  }
  return search;
}

// Adding the bias, and summing its gradient, where those are operators of their own.
std::vector<SpanIndex> work_of_bias(const Operators& operators, const Layer& layer) {
  std::vector<SpanIndex> work;
  const auto add_first = [&](SpanIndex span, Role role) {
    if (span == no_span) return;
    const std::vector<SpanIndex> inside = operators.inside(span);
    const auto found =
        std::ranges::find(inside, role, [&](SpanIndex at) { return operators.role(at); });
    if (found != inside.end()) work.push_back(*found);
  };
  add_first(layer.convolution, Role::elementwise);
  add_first(layer.derivative, Role::reduction);
  return work;
}

// An optimizer that loops spends as much on a bias as on any other tensor of its shape.
std::int64_t remove_updates(const LinkedRank& rank, const Operators& operators,
                            const std::map<Shape, std::int64_t>& biases, Edit& edit) {
  std::int64_t total_ns = 0;
  for (const OptimizerLoop& loop : find_optimizer_loops(rank, operators)) {
    if (loop.goes_by_lists()) continue;
    std::map<Shape, double> operators_left;
    for (const auto& [shape, count] : biases)
      operators_left[shape] = static_cast<double>(count) * loop.operators_per_tensor();
    for (const SpanIndex at : loop.updates) {
      const auto left = operators_left.find(operators.first_shape(at));
      if (left == operators_left.end() || left->second-- < 1) continue;
      edit.scale_span(rank, at, 0);
      total_ns += cost_ns(rank, at);
    }
  }
  return total_ns;
}

// The biases of the model by shape: those of the step that runs the most.
std::map<Shape, std::int64_t> count_biases(const LinkedRank& rank, const Operators& operators,
                                           std::span<const Layer> layers) {
  std::map<std::pair<std::ptrdiff_t, Shape>, std::int64_t> by_step;
  std::set<std::pair<std::ptrdiff_t, ModuleIndex>> seen;
  std::map<Shape, std::int64_t> most;
  for (const Layer& layer : layers) {
    const std::ptrdiff_t step =
        std::ranges::upper_bound(rank.periods, rank.events.spans[layer.convolution].start_ns, {},
                                 &Interval::start_ns) -
        rank.periods.begin();
    const ModuleIndex module = rank.attribution.of(layer.convolution).module;
    if (module != no_module && !seen.emplace(step, module).second) continue;
    const Shape& bias = operators.shapes(layer.convolution)[2];
    most[bias] = std::max(most[bias], ++by_step[{step, bias}]);
  }
  return most;
}

constexpr Wording advice{.pytorch = "Create those convolutions with bias=False.",
                         .engine = "Give those convolutions the option .bias = false.",
                         .neutral = "Create those convolutions without a bias."};

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Operators operators{rank};
  const Search search = operators.has(Form::batch_norm) ? find_layers(rank, operators) : Search{};
  if (search.layers.empty()) {
    if (!search.lacks_shapes) return Clean{};
    constexpr std::string_view otherwise = "the trace has no shapes of operators";
    constexpr Wording remedy{
        .pytorch = "the trace has no shapes; record with record_shapes=True",
        .engine = otherwise,
        .neutral = otherwise,
        .nsight = "the trace has no shapes; use emit_nvtx(record_shapes=True)",
        .pytorch_with_shapes = "the convolutions have no shapes, although shapes were on"};
    return NotChecked{remedy.for_trace(rank)};
  }

  const std::map<Shape, std::int64_t> biases = count_biases(rank, operators, search.layers);
  Edit edit;
  std::int64_t observed_ns = remove_updates(rank, operators, biases, edit);
  Places places{rank};
  for (const Layer& layer : search.layers) {
    std::int64_t layer_ns = 0;
    for (const SpanIndex at : work_of_bias(operators, layer)) {
      edit.scale_span(rank, at, 0);
      layer_ns += cost_ns(rank, at);
    }
    places.add(layer.convolution, layer_ns);
    observed_ns += layer_ns;
  }
  std::int64_t count = 0;
  for (const auto& [shape, each] : biases) count += each;
  const ModuleIndex module = rank.attribution.of(search.layers.front().convolution).module;
  std::string summary =
      fmt::format("The norm cancels the bias of {}", format_count(count, "convolution"));
  if (module != no_module)
    summary +=
        fmt::format(" ({}{})", rank.location(Owner{module}), count > 1 ? " is the first" : "");
  Finding finding{.title = "A convolution adds a bias before a batch norm",
                  .summary = std::move(summary),
                  .location = places.costliest(),
                  .fix = fmt::format("{} For weights that are already trained, first subtract each "
                                     "bias from its norm's running mean.",
                                     advice.for_trace(rank)),
                  .evidence = {{"convolutions", count}, {"calls", std::ssize(search.layers)}},
                  .places = places.weighed()};
  if (observed_ns == 0) {
    finding.summary += "; what it costs is hidden in the convolution's own kernel";
    return Diagnosis{std::move(finding)};
  }
  finding.summary += ", and the work on it takes " + per_step(rank, observed_ns, format_duration);
  finding.assumption =
      "Assumes that a bias costs nothing where the convolution's own kernel handles it.";
  finding.observed_ns = observed_ns;
  return Diagnosis{std::move(finding), std::move(edit)};
}

}  // namespace

Rule conv_bias_before_norm_rule() {
  return {
      .name = "conv-bias-before-norm", .needs = {Need::detail, Need::operators}, .check = check};
}

}  // namespace stepscope::analyzer
