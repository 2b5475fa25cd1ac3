// The command line that the samples share.
#pragma once

#include <stepscope/grad_scaler.hpp>
#include <stepscope/ops/elementwise.hpp>

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace samples {

struct Options {
  std::int64_t steps = 1;
  std::int64_t batch = 1;
  std::string save{};  // Where to write a checkpoint at the end, unless it is empty.
  int workers = 0;
  stepscope::Device device{};
  stepscope::DType autocast = stepscope::DType::f32;
  bool compiles = false;
  bool cuda_graph = false;
  // A sample takes --prune only if it gives it a default.
  std::optional<double> prune{};

  stepscope::Tensor on_device(const stepscope::Tensor& tensor) const {
    return to(tensor, device, {.non_blocking = true});
  }
};

// An option that only one sample has. `value` holds its default. A bool takes no argument.
struct Flag {
  std::string name;
  std::variant<std::string*, bool*> value;
  std::string help;
  std::vector<std::string> choices{};  // Empty for any text.
};

// Reads the command line over `defaults`, and gives the engine its threads, precision and seed.
// After --help it exits.
Options parse_options(int argc, char** argv, const std::string& description, Options defaults,
                      const std::vector<Flag>& flags = {});

// Only f16 needs one, so for the others it does nothing.
stepscope::GradScaler scaler_for(const Options& options);

// Prints the error and returns the exit code.
int fail(const std::exception& error) noexcept;

}  // namespace samples
