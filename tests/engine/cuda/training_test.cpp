// What a training loop uses, on a GPU against the CPU.
#include <unistd.h>

#include <filesystem>

#include "tests/engine/cuda/on_gpu.h"

namespace stepscope {
namespace {

using GpuTraining = OnGpu;

void train(const nn::Sequential& model, optim::Optimizer& optimizer, int steps) {
  const Device device = model.parameters().front().device();
  Generator data{7};
  for (int step = 0; step < steps; ++step) {
    optimizer.zero_grad();
    mean(square(model(randn({5, 4}, {.device = device}, data)) - 1)).backward();
    optim::clip_grad_norm_(model.parameters(), 0.5);
    optimizer.step();
  }
}

void expect_same_state(const StateDict& ours, const StateDict& wanted) {
  ASSERT_EQ(ours.size(), wanted.size());
  for (const auto& [name, tensor] : ours) EXPECT_TRUE(matches(tensor, wanted.at(name))) << name;
}

TEST_F(GpuTraining, AModelMovesInMidTrainingWithItsMasksRolesAndOptimizer) {
  nn::Sequential host = small_network();
  nn::prune::global_unstructured(nn::prune::weights_of(host), 0.5);
  nn::Sequential model = host;
  optim::Adam host_adam{host.parameters(), {.learning_rate = 0.05}};
  optim::Adam adam{model.parameters(), {.learning_rate = 0.05}};
  train(host, host_adam, 2);
  train(model, adam, 2);

  model.move_to(gpu);
  expect_same_gradients(model, host);
  const std::int64_t bytes = 4 * model.parameter_count();
  const std::int64_t mask_bytes = 4 * 8 + 8 * 2;
  EXPECT_EQ(memory_allocated(MemoryRole::parameter, gpu), bytes + mask_bytes);
  EXPECT_EQ(memory_allocated(MemoryRole::gradient, gpu), bytes);

  for (const nn::Sequential* each : {&host, &model}) {
    nn::prune::global_unstructured(nn::prune::weights_of(*each), 0.5);
  }
  train(host, host_adam, 2);
  train(model, adam, 2);
  EXPECT_EQ(memory_allocated(MemoryRole::optimizer_state, gpu), 2 * bytes);
  expect_same_state(model.state_dict(), host.state_dict());
}

TEST_F(GpuTraining, TensorsThatSharedMemoryStillDoAfterAMove) {
  struct Tied : nn::Module<Tied> {
    nn::Parameter weight = nn::Parameter::zeros({2, 3});
    nn::Buffer row{weight[1]};
    nn::Members members() const override { return {{"a", weight}, {"b", weight}, {"row", row}}; }
  } model;
  model.move_to(gpu);
  fill_(model.row, 1);
  EXPECT_THAT(model.weight.to_vector(), testing::ElementsAre(0, 0, 0, 1, 1, 1));
  EXPECT_TRUE(model.weight.requires_grad());
}

TEST_F(GpuTraining, ACheckpointResumesOnEitherDevice) {
  const auto file = std::filesystem::temp_directory_path() / ("gpu-" + std::to_string(getpid()));
  nn::Sequential model = copy_on(gpu, small_network());
  optim::Adam adam{model.parameters()};
  train(model, adam, 2);
  checkpoint::save(file, model, adam);
  train(model, adam, 2);
  for (const Device device : {Device::cpu(), gpu}) {
    nn::Sequential resumed = copy_on(device, small_network());
    optim::Adam resumed_adam{resumed.parameters()};
    checkpoint::restore(file, resumed, resumed_adam);
    train(resumed, resumed_adam, 2);
    expect_same_state(resumed.state_dict(), model.state_dict());
    expect_same_state(resumed_adam.state_dict(), adam.state_dict());
  }
  std::filesystem::remove(file);
}

TEST_F(GpuTraining, AScalerSkipsAStepThatOverflows) {
  const nn::Sequential model = copy_on(gpu, small_network());
  optim::Adam adam{model.parameters()};
  GradScalerOptions options;
  options.device = gpu;
  options.init_scale = 0x1p24;
  options.backoff_factor = 0x1p-20;
  GradScaler scaler{options};
  const Autocast autocast{DType::f16};
  for (const bool is_taken : {false, true}) {
    adam.zero_grad();
    scaler.scale(mean(model(ones({2, 4}, on_gpu)))).backward();
    EXPECT_EQ(scaler.step(adam), is_taken);
    scaler.update();
  }
}

TEST_F(GpuTraining, ALoaderPinsItsBatchesForTheGpu) {
  const Tensor rows = reshape(arange(12.0), {6, 2});
  const Tensor total = zeros({2}, on_gpu);
  for (const data::Batch& batch : data::Loader{
           data::TensorDataset{rows}, {.batch_size = 2, .workers = 2, .pin_memory = true}}) {
    EXPECT_TRUE(batch.input.is_pinned());
    EXPECT_EQ(batch.input.role(), MemoryRole::input);
    total += sum(to(batch.input, gpu, {.non_blocking = true}), {0});
  }
  EXPECT_TRUE(matches(total, sum(rows, {0})));
}

}  // namespace
}  // namespace stepscope
