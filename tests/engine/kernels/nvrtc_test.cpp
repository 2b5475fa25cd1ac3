// The real NVRTC, which needs no GPU, compiles what the generator writes.
#include <gmock/gmock.h>

#include <string_view>

#include "engine/cuda/fusion/compiler.h"
#include "engine/cuda/kernels/walk.h"

namespace stepscope::engine::cuda {
namespace {

using testing::HasSubstr;

constexpr int dtype_count = static_cast<int>(DType::boolean) + 1;

// Its inputs and outputs have each dtype, and some are packed.
KernelSource kernel_with(const std::vector<Function>& functions, int width, bool has_short_packs) {
  Program program{.input_count = dtype_count, .constants = {-0.5f}};
  KernelForm form{.width = width, .has_short_packs = has_short_packs};
  for (int index = 0; const Function function : functions) {
    const int last = program.value_count() - 1;
    program.instructions.push_back({function, {last, index % dtype_count, last - 1}, DType::f32});
    ++index;
  }
  const int result = program.value_count() - 1;
  for (int dtype = 0; dtype < dtype_count; ++dtype) {
    program.outputs.push_back(program.value_count());
    program.instructions.push_back(
        {Function::add, {result, dtype, dtype}, static_cast<DType>(dtype)});
  }
  for (int operand = 0; operand < 2 * dtype_count; ++operand) {
    form.operands.push_back(
        {static_cast<DType>(operand % dtype_count), (operand % 2 == 0) != has_short_packs});
  }
  return write_kernel(program, form);
}

std::string image_of(const KernelSource& source, int capability) {
  const std::vector<char> image = compile_kernel(source, capability);
  return {image.begin(), image.end()};
}

TEST(Nvrtc, CompilesEveryFunctionDtypeAndFormForEachArchitecture) {
#define STEPSCOPE_LISTED(name, formula) Function::name,
  const std::vector<Function> all{STEPSCOPE_FUNCTIONS(STEPSCOPE_LISTED)};
  for (const int capability : {80, 90, 100}) {
    SCOPED_TRACE(capability);
    const KernelSource source =
        kernel_with(all, capability == 90 ? narrow_pack_width : pack_width, capability == 80);
    const std::string image = image_of(source, capability);
    EXPECT_THAT(image, testing::StartsWith("\177ELF"));
    EXPECT_THAT(image, HasSubstr(".text." + source.name));
  }
}

TEST(Nvrtc, GivesPtxForAGpuThatIsNewerThanItself) {
  const std::string ptx =
      image_of(kernel_with({Function::mul, Function::gelu}, pack_width, false), 990);
  EXPECT_THAT(ptx, HasSubstr(".entry fused_elementwise_kernel_mul_gelu_add("));
  EXPECT_THAT(ptx, testing::ContainsRegex(R"(ld\.global\.v4\.[bf]32)"));
  EXPECT_THAT(ptx, HasSubstr("st.global.wb.v4"));
  EXPECT_THAT(ptx, testing::Not(HasSubstr(".local")));
}

TEST(Nvrtc, FailuresSayWhy) {
  const KernelSource broken{"broken", "__global__ void broken() { missing(); }"};
  EXPECT_THAT([&] { compile_kernel(broken, 80); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("\"missing\" is undefined")));
  EXPECT_THAT([&] { compile_kernel(broken, 35); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("cannot compile for sm_35")));
}

}  // namespace
}  // namespace stepscope::engine::cuda
