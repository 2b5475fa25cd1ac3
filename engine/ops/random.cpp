#include <stepscope/random.hpp>

#include <numeric>
#include <utility>

#include "engine/backend/random_bits.h"
#include "engine/core/dispatch.h"
#include "engine/core/tracer.h"
#include "engine/ops/generator_scope.h"
#include "engine/ops/map.h"
#include "engine/ops/source.h"

namespace stepscope {
namespace {

using engine::fail;
using engine::OperatorName;
using engine::Sequence;

thread_local Generator* scoped_generator = nullptr;

bool has_no_data(const TensorOptions& options) {
  return options.device == Device::meta() || MetaScope::is_active();
}

Tensor draw(const OperatorName& name, const Shape& shape, Sequence sequence,
            const TensorOptions& options, Generator& generator);

// The draw is traced, not its result, so that a graph takes new numbers each time that it runs.
Tensor trace_draw(const OperatorName& name, const Shape& shape, const Sequence& sequence,
                  const TensorOptions& options) {
  const auto run = [=, &name](std::span<const Tensor>) {
    return engine::Tensors{draw(name, shape, sequence, options, default_generator())};
  };
  const auto skip = [=] { default_generator().advance(has_no_data(options) ? 0 : shape.numel()); };
  return engine::active_tracer->trace({.run = run, .skip = skip}, {}).front();
}

Tensor draw(const OperatorName& name, const Shape& shape, Sequence sequence,
            const TensorOptions& options, Generator& generator) {
  if (engine::active_tracer) {
    if (&generator == &default_generator()) return trace_draw(name, shape, sequence, options);
    engine::graph_break(name.text(), "draws from a generator that the graph could outlive");
  }
  const bool is_real = sequence.term != Sequence::Term::integer;
  if (is_real && !is_floating(options.dtype.value_or(DType::f32))) {
    fail(name.text(), "needs a floating-point dtype, not {}", *options.dtype);
  }
  if (!has_no_data(options)) {
    const engine::OperatorScope names_errors{name};
    sequence.first_position = generator.advance(shape.numel());
  }
  sequence.seed = generator.seed();
  return engine::generate(name, shape, sequence, is_real ? DType::f32 : DType::i64, options);
}

void redraw(const OperatorName& name, const Tensor& target, const Sequence& sequence,
            Generator& generator) {
  const engine::OperatorScope names_errors{name};
  copy_(target, draw(name, target.shape(), sequence, engine::options_like(target), generator));
}

}  // namespace

void Generator::manual_seed(std::uint64_t seed) {
  engine::graph_break("manual_seed");
  seed_ = seed;
  position_ = 0;
}

std::uint64_t Generator::advance(std::uint64_t count) {
  engine::graph_break("Generator", "draws a number on the host");
  return position_.fetch_add(count);
}

std::uint64_t Generator::next_bits() { return engine::random_bits(seed_, advance(1)); }

double Generator::next_uniform() { return engine::uniform_from(next_bits(), 53); }

Generator& default_generator() {
  static Generator generator;
  return scoped_generator != nullptr ? *scoped_generator : generator;
}

engine::GeneratorScope::GeneratorScope(Generator& generator)
    : outer_{std::exchange(scoped_generator, &generator)} {}

engine::GeneratorScope::~GeneratorScope() { scoped_generator = outer_; }

void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

Tensor rand(const Shape& shape, const TensorOptions& options, Generator& generator) {
  static const OperatorName name{"rand", STEPSCOPE_ROLE_FILL};
  return draw(name, shape, {.term = Sequence::Term::uniform}, options, generator);
}

Tensor randn(const Shape& shape, const TensorOptions& options, Generator& generator) {
  static const OperatorName name{"randn", STEPSCOPE_ROLE_FILL};
  return draw(name, shape, {.term = Sequence::Term::normal}, options, generator);
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
               const TensorOptions& options, Generator& generator) {
  static const OperatorName name{"randint", STEPSCOPE_ROLE_FILL};
  if (low >= high) fail(name.text(), "there is no integer in [{}, {})", low, high);
  const std::uint64_t bound = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  return draw(name, shape, {.term = Sequence::Term::integer, .start = low, .bound = bound}, options,
              generator);
}

Tensor randperm(std::int64_t count, const TensorOptions& options, Generator& generator) {
  if (count < 0) fail("randperm", "the count {} is negative", count);
  if (has_no_data(options)) return arange(count, options);
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t left = order.size(); left > 1; --left) {
    std::swap(order[left - 1], order[generator.next_bits() % left]);
  }
  return tensor(order, {count}, options);
}

Tensor rand_like(const Tensor& model, Generator& generator) {
  return rand(model.shape(), engine::options_like(model), generator);
}

Tensor randn_like(const Tensor& model, Generator& generator) {
  return randn(model.shape(), engine::options_like(model), generator);
}

void uniform_(const Tensor& target, double low, double high, Generator& generator) {
  static const OperatorName name{"uniform_", STEPSCOPE_ROLE_FILL};
  if (!(low <= high)) fail(name.text(), "low {} is above high {}", low, high);
  redraw(name, target, {.term = Sequence::Term::uniform, .start = low, .scale = high - low},
         generator);
}

void normal_(const Tensor& target, double mean, double deviation, Generator& generator) {
  static const OperatorName name{"normal_", STEPSCOPE_ROLE_FILL};
  if (!(deviation >= 0)) fail(name.text(), "the deviation {} is not 0 or more", deviation);
  redraw(name, target, {.term = Sequence::Term::normal, .start = mean, .scale = deviation},
         generator);
}

Tensor dropout(const Tensor& input, double probability, bool training, Generator& generator) {
  static const OperatorName name{"dropout"};
  const bool is_probability = probability >= 0 && probability <= 1;
  if (!is_probability) fail(name.text(), "the probability {} is not in [0, 1]", probability);
  if (!training || probability == 0) return input;

  const engine::Composite scope{name, {input}};
  const Tensor kept = rand(input.shape(), {.device = input.device()}, generator) >= probability;
  const engine::MapRule::Derivative derivative = [](const engine::Point& at) {
    return engine::evaluate(engine::Function::masked_scale, {at.gradient, at.b, at.c});
  };
  return engine::map({engine::Function::masked_scale, engine::Saves::other_operands, {derivative}},
                     {input, kept, probability < 1 ? 1 / (1 - probability) : 0});
}

}  // namespace stepscope
