#include <stepscope/engine.hpp>

#include <algorithm>
#include <string>

#include "samples/common/options.h"
#include "samples/common/progress.h"
#include "samples/common/ranks.h"
#include "samples/vae/autoencoder.h"
#include "samples/vae/galaxies.h"

using namespace stepscope;
using namespace samples;

int main(int argc, char** argv) try {
  std::string size = "small";
  bool rotates = false;
  bool rotates_by_tensor = false;
  const Options options = parse_options(
      argc, argv, "Trains a variational autoencoder on images of galaxies.",
      {.steps = 30, .batch = 16, .prune = 0},
      {{"--size", &size, "Of the model and the images", {"tiny", "small"}},
       {"--rotate", &rotates, "Rotate the images by a new angle in each step"},
       {"--rotate-tensor", &rotates_by_tensor, "Likewise, with the angle in a tensor"}});

  const AutoencoderSize sizes = size == "tiny" ? tiny_autoencoder : AutoencoderSize{};
  const std::int64_t galaxy_count =
      std::max<std::int64_t>(128, options.batch) * distributed::init().world_size();
  data::Loader loader{draw_galaxies(galaxy_count, sizes.image),
                      sharded(options, {.drop_last = true})};
  Autoencoder model{sizes};
  model.move_to(options.device);
  const auto replica = replicate(model);
  optim::Adam adam{model.parameters(), {.learning_rate = 1e-3}};
  GradScaler scaler = scaler_for(options);
  const Autocast autocast{options.autocast};

  const auto forward = [&](const Tensor& images, const auto& angle) {
    return model(rotates || rotates_by_tensor ? rotate(images, angle) : images);
  };
  const auto compiled =
      compile("forward", forward, {"images", "angle"}, {.cuda_graph = options.cuda_graph});
  const auto loss_of = [&](const Tensor& images, const auto& angle) {
    return options.compiles ? compiled(images, angle) : forward(images, angle);
  };

  Progress progress{options.steps};
  for (const data::Batch& batch : loader.take(options.steps)) {
    if (*options.prune > 0 && progress.steps_done() == options.steps / 2) {
      nn::prune::global_unstructured(nn::prune::weights_of(model), *options.prune);
    }
    adam.zero_grad();
    // Each new number needs a new graph, but one graph serves every value of a tensor.
    const double angle = 7.5 * static_cast<double>(progress.steps_done() + 1);
    const Tensor images = options.on_device(batch.input);
    const Tensor loss = rotates_by_tensor
                            ? loss_of(images, full({}, angle, {.device = options.device}))
                            : loss_of(images, rotates ? angle : 0);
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
