// ten_steps MODEL FOLDER trains a sample's model, and leaves in the folder all that its PyTorch
// twin needs to do the same: the first weights, and each step's inputs and loss.

#include <stepscope/engine.hpp>

#include <filesystem>
#include <functional>
#include <string>

#include "samples/common/options.h"
#include "samples/gpt/text.h"
#include "samples/gpt/transformer.h"
#include "samples/vae/autoencoder.h"
#include "samples/vae/galaxies.h"

using namespace stepscope;
using namespace samples;

namespace {

// `run_step` returns the loss and the inputs that led to it, by name.
void train(const nn::ModuleBase& model, data::Loader loader, const std::filesystem::path& folder,
           const std::function<StateDict(const data::Batch&)>& run_step) {
  checkpoint::save(folder / "weights.safetensors", model);
  optim::Adam adam{model.parameters(), {.learning_rate = 1e-3}};
  int number = 0;
  for (const data::Batch& batch : loader.take(10)) {
    adam.zero_grad();
    const StateDict step = run_step(batch);
    checkpoint::save(folder / ("step-" + std::to_string(number++) + ".safetensors"), step);
    step.at("loss").backward();
    adam.step();
  }
}

void train_vae(const std::filesystem::path& folder) {
  const Autoencoder model;
  const data::Loader loader{draw_galaxies(40, AutoencoderSize{}.image), {.batch_size = 4}};
  train(model, loader, folder, [&](const data::Batch& batch) -> StateDict {
    const std::uint64_t seed = default_generator().next_bits();
    manual_seed(seed);
    const Tensor noise = randn({batch.input.size(0), Autoencoder::latent_size});
    manual_seed(seed);  // So that the model draws that noise again.
    return {{"images", batch.input}, {"noise", noise}, {"loss", model(batch.input)}};
  });
}

void train_gpt(const std::filesystem::path& folder) {
  const Transformer model;
  const data::Loader loader{Excerpts{default_text(), TransformerSize{}.context},
                            {.batch_size = 4, .shuffle = true}};
  train(model, loader, folder, [&](const data::Batch& batch) -> StateDict {
    const auto& [text, next] = batch;
    return {{"text", text}, {"following", next}, {"loss", model(text, next)}};
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments{argv, argv + argc};
  (arguments.at(1) == "vae" ? train_vae : train_gpt)(arguments.at(2));
} catch (const std::exception& error) {
  return fail(error);
}
