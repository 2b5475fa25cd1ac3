#pragma once

#include <stepscope/tensor.hpp>

#include <cstdint>
#include <vector>

namespace stepscope::test {

// Runs the program that the seed stands for. It has element-wise chains, broadcasting, views,
// changes in place, random numbers and dead ends, and it reads sizes. Any tensor in `writable` may
// change. The results depend on the seed, the layouts and the values alone.
std::vector<Tensor> run_random_program(std::uint32_t seed, const std::vector<Tensor>& writable,
                                       const Tensor& weight, double number);

}  // namespace stepscope::test
