// scaled_steps FOLDER prunes a small model and trains it in f16 with a gradient scaler. It leaves
// in the folder what its PyTorch twin starts from, and what that should end with.

#include <stepscope/engine.hpp>

#include <filesystem>

#include "samples/common/options.h"

using namespace stepscope;

int main(int argc, char** argv) try {
  const std::filesystem::path folder = std::vector<std::string>{argv, argv + argc}.at(1);
  nn::Sequential model{nn::Linear{16, 32}, nn::ReLU{}, nn::Linear{32, 4}};
  checkpoint::save(folder / "start.safetensors", model);
  const Tensor inputs = randn({64, 16});
  const Tensor labels = randint(0, 4, {64});

  nn::prune::global_unstructured(nn::prune::weights_of(model), 0.3);
  nn::prune::l1_unstructured(model.at<nn::Linear>(0).weight, 0.25);
  optim::SGD sgd{model.parameters(), {.learning_rate = 0.2, .momentum = 0.9}};
  GradScaler scaler{{.init_scale = 0x1p22, .growth_interval = 3}};
  std::vector<float> scales;
  for (int step = 0; step < 20; ++step) {
    const Autocast autocast{DType::f16};
    sgd.zero_grad();
    scaler.scale(cross_entropy(model(inputs), labels)).backward();
    scaler.step(sgd);
    scaler.update();
    scales.push_back(static_cast<float>(scaler.get_scale()));
  }
  checkpoint::save(folder / "end.safetensors", model);
  checkpoint::save(folder / "run.safetensors",
                   StateDict{{"inputs", inputs}, {"labels", labels}, {"scales", tensor(scales)}});
} catch (const std::exception& error) {
  return samples::fail(error);
}
