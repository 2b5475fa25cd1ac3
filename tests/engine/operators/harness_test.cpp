// Checks every case in every dtype and layout against its reference, in values and gradients.
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <regex>
#include <set>

#include "tests/engine/operators/trial.h"

namespace stepscope::test {
namespace {

class Operators : public testing::TestWithParam<Setting> {};

TEST_P(Operators, MatchTheirReferences) { check_all_cases(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Cpu, Operators,
                         testing::Values(Setting{}, Setting{.scattered = true},
                                         Setting{.dtype = DType::bf16},
                                         Setting{.dtype = DType::f16, .scattered = true}),
                         [](const auto& each) { return name_of(each.param); });

// The layouts of a case's result and of its gradients.
std::vector<std::string> layouts_on(Device device, const Case& test, bool scattered) {
  std::mt19937 random{7};
  Tensors inputs;
  for (const Input& input : test.inputs) {
    inputs.push_back(make_input(input, {.device = device, .scattered = scattered}, random)
                         .set_requires_grad(test.differentiable && is_floating(input.dtype)));
  }
  Tensors results{test.compute(inputs)};
  if (results.front().requires_grad()) {
    results.front().backward(ones_like(results.front()));
    for (const Tensor& input : inputs) {
      if (input.requires_grad()) results.push_back(input.grad());
    }
  }
  std::vector<std::string> layouts;
  for (const Tensor& result : results) {
    EXPECT_EQ(result.device(), device);
    layouts.push_back(std::string{to_string(result.dtype())} + to_string(result.shape()) +
                      to_string(result.strides()));
  }
  return layouts;
}

TEST(Operators, HaveTheSameLayoutsOnMetaAndAllocateNothing) {
  for (const Case& test : all_cases()) {
    if (test.name == "equal" || test.name == "allclose") continue;  // They answer on the host.
    SCOPED_TRACE(test.name);
    for (const bool scattered : {false, true}) {
      const std::vector<std::string> expected = layouts_on(Device::cpu(), test, scattered);
      empty_cache();
      const std::int64_t reserved = memory_reserved();
      std::optional<MetaScope> for_tensors_of_its_own;
      if (test.inputs.empty()) for_tensors_of_its_own.emplace();
      EXPECT_NO_THROW(EXPECT_EQ(layouts_on(Device::meta(), test, scattered), expected));
      EXPECT_EQ(memory_reserved(), reserved);
    }
  }
}

// Highway gives better instruction sets lower bits.
TEST(Operators, MatchOnNarrowerVectorsToo) {
  for (const std::int64_t too_wide : {HWY_AVX2 - 1, HWY_SSE2 - 1}) {
    hwy::DisableTargets(too_wide);
    check_all_cases({});
  }
  hwy::DisableTargets(0);
}

TEST(Operators, EachOneInThePublicHeadersHasACase) {
  const std::filesystem::path folder{STEPSCOPE_ENGINE_HEADERS};
  std::vector headers{folder / "creation.hpp", folder / "random.hpp"};
  for (const auto& entry : std::filesystem::directory_iterator{folder / "ops"}) {
    headers.push_back(entry.path());
  }
  const std::regex declaration{R"(^(Tensor|bool|std::vector<Tensor>|void(?= \w+_\()) (\w+)\()"};
  std::set<std::string> declared;
  for (const auto& header : headers) {
    std::ifstream file{header};
    std::smatch match;
    for (std::string line; std::getline(file, line);) {
      if (std::regex_search(line, match, declaration)) declared.insert(match[2]);
    }
  }
  std::set<std::string> covered;
  for (const Case& test : all_cases()) covered.insert(test.name.substr(0, test.name.find(' ')));
  EXPECT_THAT(covered, testing::ContainerEq(declared));
}

}  // namespace
}  // namespace stepscope::test
