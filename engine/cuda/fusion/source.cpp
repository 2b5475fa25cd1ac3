#include "engine/cuda/fusion/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <set>
#include <string_view>

#include "engine/cuda/fusion/narrow_floats.h.h"
#include "engine/cuda/kernels/packs.cuh.h"
#include "engine/cuda/kernels/reals.cuh.h"
#include "engine/cuda/kernels/walk.h.h"

namespace stepscope::engine::cuda {
namespace {

struct Formula {
  std::string_view name;
  std::string_view expression;
};

const Formula& formula_of(Function function) {
#define STEPSCOPE_TEXT(name, expression) Formula{#name, #expression},
  static constexpr std::array formulas{STEPSCOPE_FUNCTIONS(STEPSCOPE_TEXT)};
  return formulas.at(static_cast<std::size_t>(function));
}

struct Spelling {
  std::string_view enumerator;
  std::string_view element;
};

// In the order of DType.
constexpr auto spellings = std::to_array<Spelling>({{"f32", "float"},
                                                    {"bf16", "Bf16"},
                                                    {"f16", "F16"},
                                                    {"i64", "Int64"},
                                                    {"u8", "unsigned char"},
                                                    {"boolean", "bool"}});

std::string_view element_of(DType dtype) {
  return spellings.at(static_cast<std::size_t>(dtype)).element;
}

// The headers that the built kernels use, end to end and without their includes.
const std::string& prelude() {
  static const std::string text = [] {
    std::string all = "namespace stepscope {\nenum class DType : unsigned char {";
    for (const Spelling& spelling : spellings) all += fmt::format(" {},", spelling.enumerator);
    all += " };\n}\n";
    for (std::string_view header :
         {embedded::walk_h, embedded::narrow_floats_h, embedded::packs_cuh, embedded::reals_cuh}) {
      all += header.substr(header.find("\nnamespace "));
    }
    return all;
  }();
  return text;
}

// As "fused_elementwise_kernel_mul_add_gelu".
std::string name_of(const Program& program) {
  constexpr std::size_t most_functions = 6;
  std::vector<std::string_view> names;
  for (const Program::Instruction& instruction : program.instructions) {
    const std::string_view name = formula_of(instruction.function).name;
    if (names.size() < most_functions && std::ranges::count(names, name) == 0)
      names.push_back(name);
  }
  return fmt::format("fused_elementwise_kernel_{}", fmt::join(names, "_"));
}

std::string define_formulas(const Program& program) {
  std::set<Function> used;
  for (const Program::Instruction& instruction : program.instructions)
    used.insert(instruction.function);
  std::string text = "namespace stepscope::engine::cuda::reals {\n";
  for (const Function function : used) {
    const auto& [name, expression] = formula_of(function);
    text +=
        fmt::format("__device__ inline float {}_of(float a, float b, float c) {{ return {}; }}\n",
                    name, expression);
  }
  return text + "}\n";
}

// The arguments of `read` and `write` that say where an operand's pack is.
std::string place_of(const KernelForm& form, int operand) {
  return fmt::format(
      "Run{{operand{0}.data, operand{0}.stride, operand{0}.dtype, {1}}}, place.offsets[{0}], count",
      operand, form.operands[operand].is_packed);
}

std::string compute_values(const Program& program, const KernelForm& form) {
  std::string text;
  int value = 0;
  for (; value < program.input_count; ++value) {
    text += fmt::format("  const auto value{} = converted<float>(read<{}, width>({}));\n", value,
                        element_of(form.operands[value].dtype), place_of(form, value));
  }
  for (const float constant : program.constants) {
    text += fmt::format("  const auto value{} = filled<float, width>(__uint_as_float({:#x}u));\n",
                        value++, std::bit_cast<std::uint32_t>(constant));
  }
  for (const auto& [function, operands, dtype] : program.instructions) {
    text += fmt::format(
        "  Pack<float, width> value{0};\n"
        "#pragma unroll\n"
        "  for (int lane = 0; lane < width; ++lane) {{\n"
        "    value{0}[lane] = reals::{1}_of(value{2}[lane], value{3}[lane], value{4}[lane]);\n"
        "  }}\n",
        value, formula_of(function).name, operands[0], operands[1], operands[2]);
    if (dtype != DType::f32) {
      text += fmt::format("  value{0} = converted<float>(converted<{1}>(value{0}));\n", value,
                          element_of(dtype));
    }
    ++value;
  }
  for (int operand = program.input_count; const int output : program.outputs) {
    text += fmt::format("  write({}, converted<{}>(value{}));\n", place_of(form, operand),
                        element_of(form.operands[operand].dtype), output);
    ++operand;
  }
  return text;
}

}  // namespace

KernelSource write_kernel(const Program& program, const KernelForm& form) {
  std::vector<std::string> operands;
  operands.reserve(form.operands.size());
  while (operands.size() < form.operands.size()) {
    operands.push_back(fmt::format("operand{}", operands.size()));
  }
  const std::string name = name_of(program);
  return {name,
          fmt::format(R"({}{}
using namespace stepscope::engine::cuda;

extern "C" __global__ void {}(const __grid_constant__ Walk walk,
    const __grid_constant__ Operand {}) {{
  if (thread_number() >= walk.pack_count) return;
  constexpr int width = {};
  const auto place = locate(walk, thread_number(), {});
  const int count = {};
{}}}
)",
                      prelude(), define_formulas(program), name,
                      fmt::join(operands, ",\n    const __grid_constant__ Operand "), form.width,
                      fmt::join(operands, ", "), form.has_short_packs ? "place.count" : "width",
                      compute_values(program, form))};
}

}  // namespace stepscope::engine::cuda
