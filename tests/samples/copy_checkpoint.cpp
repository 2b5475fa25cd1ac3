// copy_checkpoint FROM TO copies a checkpoint through the engine, and adds each tensor as f32.

#include <stepscope/checkpoint.hpp>
#include <stepscope/ops/elementwise.hpp>

#include <string>
#include <vector>

#include "samples/common/options.h"

using namespace stepscope;

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments{argv, argv + argc};
  StateDict tensors;
  for (const auto& [name, tensor] : checkpoint::load(arguments.at(1))) {
    tensors[name] = tensor;
    tensors[name + " as f32"] = to(tensor, DType::f32);
  }
  checkpoint::save(arguments.at(2), tensors, checkpoint::load_metadata(arguments.at(1)));
} catch (const std::exception& error) {
  return samples::fail(error);
}
