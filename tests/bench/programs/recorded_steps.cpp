// recorded_steps MODEL THREADS BATCH BLOCK ROUNDS TRACE trains a sample's model, with recording on
// for one block of steps and off for the next. Each round prints the mean step of both, in ms.

#include <stepscope/engine.hpp>
#include <stepscope/recorder.hpp>

#include <fmt/base.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "samples/common/options.h"
#include "samples/gpt/text.h"
#include "samples/gpt/transformer.h"
#include "samples/vae/autoencoder.h"
#include "samples/vae/galaxies.h"

using namespace stepscope;
using namespace samples;

namespace {

struct Plan {
  int batch;
  int block;
  int rounds;
  std::string trace;
};

void compare(const Plan& plan, const nn::ModuleBase& model, const data::Dataset& dataset,
             const std::function<Tensor(const data::Batch&)>& loss_of) {
  data::Loader loader{dataset, {.batch_size = plan.batch, .shuffle = true, .drop_last = true}};
  optim::Adam adam{model.parameters()};
  const auto train = [&](int steps) {
    for (const data::Batch& batch : loader.take(steps)) {
      adam.zero_grad();
      const Tensor loss = loss_of(batch);
      counter("loss", loss.item());
      loss.backward();
      adam.step();
    }
  };
  // A mean, since a median would hide the steps that the recorder's thread interrupts.
  const auto plain_ms = [&] {
    train(1 + plan.block / 4);  // Lets the start or the end of a recording pass.
    const auto start = std::chrono::steady_clock::now();
    train(plan.block);
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    return took.count() / plan.block;
  };
  const auto recorded_ms = [&] {
    const Recording recording{plan.trace, {.overwrite = true}};
    return plain_ms();
  };

  for (int round = 0; round < plan.rounds; ++round) {
    const bool recorded_first = round % 2 == 1;
    const double first = recorded_first ? recorded_ms() : plain_ms();
    const double second = recorded_first ? plain_ms() : recorded_ms();
    fmt::println("{} {}", recorded_first ? first : second, recorded_first ? second : first);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments{argv, argv + argc};
  const auto number = [&](int at) { return std::stoi(arguments.at(at)); };
  set_num_threads(number(2));
  const Plan plan{
      .batch = number(3), .block = number(4), .rounds = number(5), .trace = arguments.at(6)};

  if (arguments.at(1) == "vae") {
    const Autoencoder model;
    compare(plan, model, draw_galaxies(128, AutoencoderSize{}.image),
            [&](const data::Batch& batch) { return model(batch.input); });
  } else {
    const Transformer model;
    compare(plan, model, Excerpts{default_text(), TransformerSize{}.context},
            [&](const data::Batch& batch) { return model(batch.input, batch.target); });
  }
} catch (const std::exception& error) {
  return fail(error);
}
