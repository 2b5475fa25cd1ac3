// Runs a chain and its members' own derivatives on meta tensors, and so needs no rules of its own.
#include "engine/compile/fuse.h"

#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/precision.hpp>

#include <map>
#include <mutex>
#include <numeric>
#include <ranges>
#include <set>
#include <string>

#include "engine/autograd/history.h"
#include "engine/compile/formulas.h"
#include "engine/compile/program_operator.h"
#include "engine/core/tensor_impl.h"

namespace stepscope::engine {
namespace {

// Such as "fused_mul_add_relu". Names are kept for good, since autograd's nodes refer to them.
const OperatorName& name_for(std::span<const Step* const> members, std::string_view suffix) {
  constexpr std::size_t max_names = 6;
  std::string text = "fused";
  std::set<std::string_view> seen;
  for (const Step* const member : members) {
    const std::string_view name = member->action.op->name().text();
    if (seen.size() < max_names && seen.insert(name).second) text.append("_").append(name);
  }
  static std::mutex mutex;
  static auto& names = *new std::map<std::string, std::optional<OperatorName>>;
  const std::scoped_lock lock{mutex};
  auto& [spelling, name] = *names.try_emplace(text.append(suffix)).first;
  return name ? *name : name.emplace(spelling, STEPSCOPE_ROLE_ELEMENTWISE);
}

template <class T>
std::size_t place_in(std::vector<T>& list, T item) {
  const auto place = static_cast<std::size_t>(std::ranges::find(list, item) - list.begin());
  if (place == list.size()) list.push_back(item);
  return place;
}

class Fuser {
 public:
  Fuser(const Graph& graph, std::span<const Step* const> members)
      : graph_{graph},
        members_{members},
        result_{members.back()->outputs.front()},
        layout_{graph.values[result_].layout} {}

  std::optional<Step> run() {
    const MetaScope no_data;
    const NoGrad no_grad;
    const Autocast off{DType::f32};  // As in a backward pass. The forward casts are steps already.
    const Tensor leaf = empty({}, {.requires_grad = true});
    const TracerScope traced{&formulas_};
    for (const Step* const member : members_) trace_forward(*member);
    const Tensor gradient = gradients_[result_] = formulas_.unknown(layout_);
    for (const Step* const member : std::views::reverse(members_)) {
      trace_backward(*member, gradient_edge(leaf));
    }
    if (!formulas_.is_complete()) return std::nullopt;

    outputs_ = {term_of(result_)};
    FusedDerivative derivative = make_derivative(formulas_.term_of(gradient));
    std::vector<int> given;
    given.reserve(inputs_.size());
    for (const int value : inputs_) given.push_back(term_of(value));
    return make_step(std::make_shared<FusedChain>(name_for(members_, ""),
                                                  formulas_.program(given, outputs_),
                                                  layouts_for(outputs_), std::move(derivative)));
  }

 private:
  int term_of(int value) const { return formulas_.term_of(tensors_.at(value)); }

  Tensors inputs_of(const Step& member) {
    Tensors inputs;
    for (const int value : member.inputs) {
      if (!tensors_.contains(value)) {
        tensors_[value] = formulas_.unknown(graph_.values[value].layout);
        inputs_.push_back(value);
      }
      inputs.push_back(tensors_[value]);
    }
    return inputs;
  }

  void trace_forward(const Step& member) {
    tensors_[member.outputs.front()] = member.action.run(inputs_of(member)).front();
  }

  // As a backward pass would. A value is in `gradients_` once the pass has reached it.
  void trace_backward(const Step& member, const std::shared_ptr<Node>& edge) {
    const Tensor& output = tensors_[member.outputs.front()];
    const auto arrived = gradients_.find(member.outputs.front());
    if (arrived == gradients_.end() || !is_floating(output.dtype())) return;
    Node::Edges edges;
    for (const bool needs : member.needs_gradient) edges.push_back(needs ? edge : nullptr);
    const Tensors parts = member.action.op->derivatives(
        {.gradient =
             arrived->second.defined() ? arrived->second : formulas_.zero(layout_of(output)),
         .inputs = inputs_of(member),
         .outputs = {&output, 1},
         .input_layouts = graph_.layouts_of(member.inputs),
         .needs = Needs{edges}});
    for (std::size_t input = 0; input < parts.size(); ++input) {
      if (edges[input]) deliver(member.inputs[input], parts[input]);
    }
  }

  void deliver(int value, const Tensor& part) {
    Tensor& total = gradients_[value];
    if (!part.defined()) return;
    // Autograd sums the gradient of a broadcast input, and only then gives it the input's dtype.
    const Layout& layout = graph_.values[value].layout;
    const Tensor fitted = layout.shape == layout_.shape ? to(part, layout.dtype) : part;
    total = total.defined() ? total + fitted : fitted;
  }

  FusedDerivative make_derivative(int gradient) {
    FusedDerivative derivative;
    std::vector<int> wanted;
    for (const int value : inputs_) {
      const auto found = gradients_.find(value);
      const int term = found != gradients_.end() && found->second.defined()
                           ? formulas_.term_of(found->second)
                           : none;
      int source = none;
      if (term != none && !formulas_.is_constant(term)) {
        source = term == gradient ? 0 : 1 + place_in(wanted, term);
      }
      derivative.gradient_sources.push_back(source);
    }
    if (wanted.empty()) return derivative;

    std::vector<int> saved = choose_saved(gradient, wanted);
    std::vector<int> given{gradient};
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      if (std::erase(saved, term_of(inputs_[input])) == 0) continue;
      derivative.saved_inputs.push_back(input);
      given.push_back(term_of(inputs_[input]));
    }
    for (const int term : saved) {
      derivative.saved_outputs.push_back(place_in(outputs_, term));
      given.push_back(term);
    }
    derivative.op = std::make_shared<ProgramOperator>(
        name_for(members_, "_grad"), formulas_.program(given, wanted), layouts_for(wanted));
    return derivative;
  }

  // Of the forward terms that the derivatives read, those that cannot be computed cheaply from the
  // others. Eager code saves all that they read, so a chain never holds more memory than it would,
  // and never objects to a change in place that it would allow.
  std::vector<int> choose_saved(int gradient, std::span<const int> wanted) const {
    std::vector<int> forward(gradient);
    std::iota(forward.begin(), forward.end(), 0);
    const std::vector<bool> is_read = formulas_.involved(forward, wanted);
    std::vector<bool> is_known(gradient);
    std::vector<int> saved;
    for (const int term : forward) {
      const std::span<const int> operands = formulas_.operands_of(term);
      const bool can_recompute =
          !operands.empty() && term != term_of(result_) && !formulas_.is_costly(term) &&
          std::ranges::all_of(operands, [&](int operand) -> bool { return is_known[operand]; });
      const bool is_free = can_recompute || formulas_.is_constant(term);
      if (is_read[term] && !is_free) saved.push_back(term);
      is_known[term] = is_free || is_read[term];
    }
    return saved;
  }

  Layouts layouts_for(std::span<const int> terms) const {
    Layouts layouts(terms.size(), layout_);
    for (std::size_t index = 0; index < terms.size(); ++index) {
      layouts[index].dtype = formulas_.tensor_of(terms[index]).dtype();
    }
    return layouts;
  }

  Step make_step(const std::shared_ptr<const Operator>& op) const {
    // An input that the backward pass never reaches, such as that of a comparison, gets no edge.
    std::vector<bool> is_reached;
    is_reached.reserve(inputs_.size());
    for (const int value : inputs_) is_reached.push_back(gradients_.contains(value));
    Step step = *members_.back();
    step.inputs = inputs_;
    step.action = {[op, is_reached](std::span<const Tensor> tensors) {
      Tensors inputs;
      inputs.reserve(tensors.size());
      for (const Tensor& tensor : tensors) {
        const bool keeps_history = is_reached[inputs.size()] || !tensor.requires_grad();
        inputs.push_back(keeps_history ? tensor : tensor.detach());
      }
      return dispatch(op, inputs);
    }};
    return step;
  }

  const Graph& graph_;
  std::span<const Step* const> members_;
  int result_;
  const Layout& layout_;
  Formulas formulas_;
  std::vector<int> inputs_;   // Values.
  std::vector<int> outputs_;  // Terms.
  std::map<int, Tensor> tensors_;
  std::map<int, Tensor> gradients_;
};

}  // namespace

std::optional<Step> fuse(const Graph& graph, std::span<const Step* const> members) {
  return Fuser{graph, members}.run();
}

}  // namespace stepscope::engine
