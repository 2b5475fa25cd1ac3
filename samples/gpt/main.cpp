#include <stepscope/engine.hpp>

#include <string>

#include "samples/common/files.h"
#include "samples/common/options.h"
#include "samples/common/progress.h"
#include "samples/common/ranks.h"
#include "samples/gpt/text.h"
#include "samples/gpt/transformer.h"

using namespace stepscope;
using namespace samples;

int main(int argc, char** argv) try {
  std::string file;
  std::string size = "small";
  const Options options =
      parse_options(argc, argv, "Trains a small transformer to predict the next byte of a text.",
                    {.steps = 300, .batch = 4},
                    {{"--text,text", &file, "A file to learn, in place of the built-in story"},
                     {"--size", &size, "Of the model", {"tiny", "small", "large"}}});
  TransformerSize sizes;
  if (size != "small") sizes = size == "tiny" ? tiny_transformer : large_transformer;

  data::Loader loader{Excerpts{file.empty() ? default_text() : read_file(file), sizes.context},
                      sharded(options)};
  Transformer model{sizes};
  model.move_to(options.device);
  const auto replica = replicate(model);
  optim::Adam adam{model.parameters(), {.learning_rate = 1e-3}};
  GradScaler scaler = scaler_for(options);
  const Autocast autocast{options.autocast};
  const auto compiled = compile(model, {.cuda_graph = options.cuda_graph});

  Progress progress{options.steps};
  for (const data::Batch& batch : loader.take(options.steps)) {
    adam.zero_grad();
    const Tensor text = options.on_device(batch.input);
    const Tensor next = options.on_device(batch.target);
    const Tensor loss = options.compiles ? compiled(text, next) : model(text, next);
    progress.note_loss(loss);
    scaler.scale(loss).backward();
    scaler.step(adam);
    scaler.update();
    progress.step_done();
  }

  if (!options.save.empty()) checkpoint::save(options.save, model, adam);
  progress.print_median_step();
} catch (const std::exception& error) {
  return fail(error);
}
