// A chain of element-wise functions that a back end runs as one kernel.
#pragma once

#include <stepscope/dtype.hpp>

#include <array>
#include <vector>

#include "engine/backend/functions.h"

namespace stepscope::engine {

// It names no size, stride or device. Its values are f32, and are numbered: first the inputs, then
// the constants, then the result of each instruction.
struct Program {
  struct Instruction {
    Function function;
    std::array<int, 3> operands;  // Earlier values. Places that the function ignores repeat one.
    DType dtype;                  // The result is rounded to it, as if it had been stored.
  };

  int input_count = 0;
  std::vector<float> constants;
  std::vector<Instruction> instructions;
  std::vector<int> outputs;  // Results of different instructions.

  int first_result() const { return input_count + static_cast<int>(constants.size()); }
  int value_count() const { return first_result() + static_cast<int>(instructions.size()); }
};

}  // namespace stepscope::engine
