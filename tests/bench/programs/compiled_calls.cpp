// Times compiled work beside the same work done eagerly. Each line is "NAME COMPILED EAGER" in ms,
// but for "call NANOSECONDS".
#include <stepscope/engine.hpp>

#include <chrono>
#include <cstdio>
#include <exception>

#include "samples/common/options.h"
#include "samples/gpt/transformer.h"
#include "samples/vae/autoencoder.h"

using namespace stepscope;

namespace {

template <class Work>
double time_ms(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

// `measure` times the function that it is given. The sides take turns to go first.
template <class Function, class Measure>
void compare(const char* name, int rounds, const Function& function, const Measure& measure) {
  const auto compiled = compile(name, function);
  constexpr int warm_up_rounds = 2;
  for (int round = -warm_up_rounds; round < rounds; ++round) {
    double eager_ms = round % 2 == 0 ? measure(function) : 0;
    const double compiled_ms = measure(compiled);
    if (round % 2 != 0) eager_ms = measure(function);
    if (round >= 0) std::printf("%s %f %f\n", name, compiled_ms, eager_ms);
  }
}

void compare_chains() {
  const auto chain = [](const Tensor& x) { return sigmoid(square(relu(x * 2 + 1) - 3) * x) * 0.5; };
  const Tensor x = randn({16 << 20}, {.requires_grad = true});
  const Tensor gradient = randn(x.shape());
  compare("forward", 15, chain, [&](const auto& f) { return time_ms([&] { f(x); }); });
  compare("backward", 15, chain, [&](const auto& f) {
    x.set_grad({});
    const Tensor result = f(x);
    return time_ms([&] { result.backward(gradient); });
  });
}

template <class Model, class... Inputs>
void compare_steps(const char* name, int rounds, const Inputs&... inputs) {
  const Model model;
  optim::Adam adam{model.parameters()};
  const auto forward = [&](const Inputs&... batch) { return model(batch...); };
  compare(name, rounds, forward, [&](const auto& f) {
    return time_ms([&] {
      adam.zero_grad();
      f(inputs...).backward();
      adam.step();
    });
  });
}

// The graph is empty, so this is the guards and the handing back of a result.
void time_calls() {
  const auto first = compile("first", [](const Tensor& x, const Tensor&, double) { return x; });
  const Tensor images = empty({2, 3, 4, 4});
  const Tensor labels = empty({2});
  constexpr int calls = 100'000;
  for (int round = 0; round < 15; ++round) {
    const double total_ms = time_ms([&] {
      for (int call = 0; call < calls; ++call) first(images, labels, 7.5);
    });
    std::printf("call %f\n", total_ms * 1e6 / calls);
  }
}

}  // namespace

int main() try {
  using namespace samples;
  time_calls();
  compare_chains();
  compare_steps<Autoencoder>("vae", 41,
                             rand({16, 3, AutoencoderSize{}.image, AutoencoderSize{}.image}));
  set_num_threads(1);
  const Tensor text = randint(0, Transformer::vocabulary, {2, 4, TransformerSize{}.context});
  compare_steps<Transformer>("gpt", 501, text[0], text[1]);
} catch (const std::exception& error) {
  return samples::fail(error);
}
