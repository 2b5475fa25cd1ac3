#include "samples/common/options.h"

#include <stepscope/cuda.hpp>
#include <stepscope/distributed.hpp>
#include <stepscope/precision.hpp>
#include <stepscope/random.hpp>

#include <unistd.h>
#include <CLI/CLI.hpp>

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <system_error>

namespace samples {
namespace {

void add_training_options(CLI::App& app, Options& options) {
  app.add_option("--workers", options.workers, "Threads that make batches ahead")
      ->check(CLI::Range(0, 1024).description(""));
  const auto choose = [&options](const std::string& name) {
    if (name == "tf32") stepscope::set_matmul_precision(stepscope::MatmulPrecision::tf32);
    if (name == "bf16") options.autocast = stepscope::DType::bf16;
    if (name == "f16") options.autocast = stepscope::DType::f16;
  };
  app.add_option_function<std::string>("--precision", choose, "Of matmul and convolution")
      ->check(CLI::IsMember({"fp32", "tf32", "bf16", "f16"}))
      ->default_str("fp32");
  app.add_flag("--compile", options.compiles, "Compile the forward pass");
  app.add_flag("--cuda-graph", options.cuda_graph, "Compile it, and launch it as a CUDA graph");
  if (options.prune) {
    app.add_option("--prune", *options.prune, "Prune this share of the weights halfway through")
        ->expected(0, 1)
        ->default_str("0.5")
        ->check(CLI::Range(0.0, 1.0).description(""));
  }
}

void add_flag(CLI::App& app, const Flag& flag) {
  if (bool* const* const is_set = std::get_if<bool*>(&flag.value)) {
    app.add_flag(flag.name, **is_set, flag.help);
  } else {
    CLI::Option* option = app.add_option(flag.name, *std::get<std::string*>(flag.value), flag.help);
    if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices));
  }
}

// Without a number, each rank of a machine takes another GPU.
stepscope::Device choose_device(const std::string& name) {
  const stepscope::Device named{name};
  if (named.is_cpu()) return named;
  const auto refuse = [&](const std::string& reason) {
    throw std::runtime_error{"--device " + name + ": " + reason};
  };
  if (named.is_meta()) refuse("it has no data to train on");
  if (!stepscope::cuda::is_available()) refuse(stepscope::cuda::why_unavailable());
  const int last = stepscope::cuda::device_count() - 1;
  if (named.index() > last) refuse("the last GPU is cuda:" + std::to_string(last));
  return name == "cuda" ? stepscope::distributed::init().local_gpu() : named;
}

}  // namespace

Options parse_options(int argc, char** argv, const std::string& description, Options defaults,
                      const std::vector<Flag>& flags) {
  Options options = std::move(defaults);
  const auto group = stepscope::distributed::init();
  // Rank 0 speaks and saves for all.
  const bool is_first_rank = group.rank() == 0;
  if (!is_first_rank && std::freopen("/dev/null", "w", stdout) == nullptr) {
    throw std::system_error{errno, std::generic_category(), "/dev/null"};
  }
  int threads = group.threads_per_rank();
  std::string device = "cpu";
  std::int64_t seed = 0;

  CLI::App app{description};
  app.option_defaults()->always_capture_default();
  const auto up_to = [](int most) { return CLI::Range(1, most).description(""); };
  app.add_option("--steps", options.steps, "Training steps")->check(up_to(1'000'000'000));
  app.add_option("--batch", options.batch, "Examples in each step, on each rank")
      ->check(up_to(1'000'000));
  app.add_option("--threads", threads, "Threads for each operator")->check(up_to(1024));
  app.add_option("--device", device, "cpu, cuda or cuda:N");
  app.add_option("--seed", seed, "Decides the weights, the batches and the noise");
  app.add_option("--save", options.save, "Write the model and its optimizer to this file");
  add_training_options(app, options);
  for (const Flag& flag : flags) add_flag(app, flag);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp& request) {
    std::exit(app.exit(request));
  }

  if (options.prune && std::isnan(*options.prune))
    throw std::runtime_error{"--prune: not a number"};
  options.device = choose_device(device);
  if (options.cuda_graph && options.device.is_cpu()) {
    throw std::runtime_error{"--cuda-graph needs --device cuda"};
  }
  options.compiles |= options.cuda_graph;
  if (!is_first_rank) options.save.clear();
  if (!options.save.empty() &&
      access(std::filesystem::absolute(options.save).parent_path().c_str(), W_OK) != 0) {
    throw std::system_error{errno, std::generic_category(), options.save};
  }
  stepscope::set_num_threads(threads);
  stepscope::manual_seed(seed);
  return options;
}

stepscope::GradScaler scaler_for(const Options& options) {
  stepscope::GradScalerOptions scaling;
  scaling.enabled = options.autocast == stepscope::DType::f16;
  scaling.device = options.device;
  return stepscope::GradScaler{scaling};
}

int fail(const std::exception& error) noexcept {
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.what());
  return 2;
}

}  // namespace samples
