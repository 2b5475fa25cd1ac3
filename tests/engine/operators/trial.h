// Runs a case in one setting and judges its values and gradients.
#pragma once

#include <random>
#include <string>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {

const Cases& all_cases();

// How the inputs of a case are presented.
struct Setting {
  Device device;
  DType dtype = DType::f32;
  bool scattered = false;  // With an offset, gaps, and the dimensions reversed in memory.
};

// As "bf16_scattered".
std::string name_of(const Setting& setting);

Tensor make_input(const Input& input, const Setting& setting, std::mt19937& random);

// Against their references.
void check_all_cases(const Setting& setting);
// Every value and gradient against the CPU's, which is fast enough for large cases.
void compare_with_cpu(const Cases& cases, const Setting& setting);

}  // namespace stepscope::test
