#include "dialects/gpu/peaks.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <span>
#include <string>

#include "dialects/gpu/patterns.h"

namespace stepscope::inline dialects {
namespace {

struct Model {
  std::string_view words;  // The device's name has them all.
  GpuPeaks peaks;
  std::int64_t least_gib = 0;  // Tells apart two that may share a name.
};

// The first match wins. An MI250 shows as two devices, and the figures are for one.
// clang-format off
constexpr auto models = std::to_array<Model>({
    //                  GB/s  fp64   fp32   tf32    fp16    bf16     fp8    int8
    {"V100S",          {1134,  8.2,  16.4,     0,    130,      0,      0,      0}},
    {"V100 PCIE",      { 900,    7,    14,     0,    112,      0,      0,      0}},
    {"V100 SXM2",      { 900,  7.8,  15.7,     0,    125,      0,      0,      0}},
    {"V100 DGXS",      { 900,  7.8,  15.7,     0,    125,      0,      0,      0}},
    {"T4",             { 320,    0,   8.1,     0,     65,      0,      0,    130}},
    {"A10",            { 600,    0,  31.2,  62.5,    125,    125,      0,    250}},
    {"A10G",           { 600,    0,    35,    35,     70,     70,      0,    140}},
    {"A30",            { 933, 10.3,  10.3,    82,    165,    165,      0,    330}},
    {"A40",            { 696,    0,  37.4,  74.8,  149.7,  149.7,      0,  299.3}},
    {"A100 80GB PCIE", {1935, 19.5,  19.5,   156,    312,    312,      0,    624}},
    {"A100 80GB",      {2039, 19.5,  19.5,   156,    312,    312,      0,    624}},
    {"A100",           {2039, 19.5,  19.5,   156,    312,    312,      0,    624}, 70},
    {"A100",           {1555, 19.5,  19.5,   156,    312,    312,      0,    624}},
    {"A800 SXM4 80GB", {2039, 19.5,  19.5,   156,    312,    312,      0,    624}},
    {"L4",             { 300,    0,  30.3,    60,    121,    121,    242,    242}},
    {"L40",            { 864,    0,  90.5,  90.5,    181,    181,    362,    362}},
    {"L40S",           { 864,    0,  91.6,   183,    362,    362,    733,    733}},
    {"H100 PCIE",      {2000, 51.2,  51.2,   378,    756,    756,   1513,   1513}},
    {"H100 NVL",       {3900,   60,    60, 417.5,  835.5,  835.5, 1670.5, 1670.5}},
    {"H100 80GB HBM3", {3350, 66.9,  66.9, 494.7,  989.4,  989.4, 1978.9, 1978.9}},
    {"H100 SXM5 80GB", {3350, 66.9,  66.9, 494.7,  989.4,  989.4, 1978.9, 1978.9}},
    {"H200 NVL",       {4800,   60,    60, 417.5,  835.5,  835.5, 1670.5, 1670.5}},
    {"H200",           {4800, 66.9,  66.9, 494.7,  989.4,  989.4, 1978.9, 1978.9}},
    {"GH200",          {4900, 66.9,  66.9, 494.7,  989.4,  989.4, 1978.9, 1978.9}, 120},
    {"GH200",          {4000, 66.9,  66.9, 494.7,  989.4,  989.4, 1978.9, 1978.9}},
    {"B200",           {8000,   37,    75,  1125,   2250,   2250,   4500,   4500}},
    {"B300",           {8000, 1.25,    75,  1125,   2250,   2250,   4500,      0}},
    {"GB200",          {8000,   40,    80,  1250,   2500,   2500,   5000,   5000}},
    {"RTX 3090",       { 936,    0,  35.6,  35.6,     71,     71,      0,    284}},
    {"RTX 4080",       { 717,    0,  48.7,  48.7,   97.5,   97.5,  194.9,  389.9}},
    {"RTX 4090",       {1008,    0,  82.6,  82.6,  165.2,  165.2,  330.3,  660.6}},
    {"RTX 5090",       {1792,    0, 104.8, 104.8,  209.5,  209.5,    419,    838}},
    {"RTX A6000",      { 768,    0,  38.7,  77.4,  154.8,  154.8,      0,  309.7}},
    {"RTX 6000 ADA",   { 960,    0,  91.1, 182.1,  364.2,  364.2,  728.5,  728.5}},
    {"MI210",          {1638, 45.3,  45.3,     0,    181,    181,      0,    181}},
    {"MI250X",         {1638, 47.9,  47.9,     0,  191.5,  191.5,      0,  191.5}},
    {"MI250",          {1638, 45.3,  45.3,     0,    181,    181,      0,    181}},
    {"MI300A",         {5300, 122.6, 122.6, 490.3, 980.6,  980.6, 1961.2, 1961.2}},
    {"MI300X",         {5300, 163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 2614.9}},
    {"MI325X",         {6000, 163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 2614.9}},
});

struct Architecture {
  std::int64_t capability;  // The lowest that has it.
  // FLOPs of one multiprocessor in a cycle.
  double fp64, fp32, fp16;
  // These are of a usual model.
  double gigahertz, multiprocessors, gigabytes_per_s_each;
};

constexpr auto nvidia_architectures = std::to_array<Architecture>({
    {120,   0, 256, 1024, 2.5,   84, 11},
    {103,   0, 256, 8192, 1.9,  148, 54},
    {100, 128, 256, 8192, 1.9,  148, 54},
    { 90, 256, 256, 4096, 1.75, 132, 25},
    { 89,   0, 256, 1024, 2.4,   76,  8},
    { 86,   0, 256, 1024, 1.7,   56, 10},
    { 80, 128, 128, 2048, 1.41, 108, 16},
    { 75,   0, 128, 1024, 1.6,   48,  9},
    { 70,  64, 128, 1024, 1.53,  80, 11},
});

constexpr auto amd_architectures = std::to_array<Architecture>({
    {120,   0, 256, 1024, 2.7,   64, 10},
    {110,   0, 256,  512, 2.4,   84, 10},
    { 95, 128, 256, 4096, 2.3,  256, 31},
    { 94, 256, 256, 2048, 2.1,  304, 17},
});
// clang-format on

// Empty if the device's properties lack it, or it cannot be true.
std::optional<double> property_of(const trace::Device& device, std::string_view key, double least,
                                  double most) {
  simdjson::dom::parser parser;
  double value = 0;
  if (parser.parse(device.properties)[key].get(value) || value < least || value > most)
    return std::nullopt;
  return value;
}

// These mark a slice of a GPU, or another chip under nearly the same name.
constexpr std::string_view variants = "MIG LAPTOP TI SUPER D";

// In capitals, each with a space on both sides.
std::string words_of(std::string_view name) {
  std::string words = " ";
  for (const unsigned char letter : name)
    words += std::isalnum(letter) ? static_cast<char>(std::toupper(letter)) : ' ';
  return words + ' ';
}

}  // namespace

std::optional<double> GpuPeaks::flops_per_s(trace::Precision precision) const {
  const std::array<double, trace::count_of<trace::Precision>> by_precision{0,    fp64, fp32, tf32,
                                                                           fp16, bf16, fp8,  int8};
  const double tera = by_precision.at(static_cast<std::size_t>(precision));
  return tera > 0 ? std::optional{tera * 1e12} : std::nullopt;
}

std::optional<double> GpuPeaks::usual_flops_per_s(trace::Precision precision) const {
  const std::optional<double> peak = flops_per_s(precision);
  if (!peak) return std::nullopt;
  const double lead = fp16 / fp32;
  if (precision == trace::Precision::fp64) return *peak * 0.85;
  // Tensor cores that are capped at twice the FP32 rate are easy to keep fed.
  if (precision != trace::Precision::fp32) return *peak * (lead < 2.5 ? 0.85 : 0.6);
  // Chips with a small lead have doubled FP32 units, which a product cannot keep busy, and least
  // within the power limit of the largest.
  if (lead <= 4.5) return *peak * (lead > 2.5 && fp32 > 60 ? 0.4 : 0.55);
  return *peak * 0.8;
}

std::optional<GpuPeaks> estimate_peaks(const trace::Device& device, const GpuModel& model) {
  if (!model.capability || !model.has_tensor_cores.value_or(false)) return std::nullopt;
  const bool has_tf32 = model.has_tf32.value_or(false);
  const bool is_amd = model.has_bf16 && !has_tf32;
  const auto known =
      is_amd ? std::span<const Architecture>{amd_architectures} : nvidia_architectures;
  const auto chip = std::ranges::find_if(
      known, [&](const Architecture& each) { return each.capability <= *model.capability; });
  if (chip == known.end()) return std::nullopt;
  const double count = property_of(device, "numSms", 1, 1e4).value_or(chip->multiprocessors);
  const double kilohertz =
      property_of(device, "clockRate", 1e5, 1e7).value_or(chip->gigahertz * 1e6);
  const double tera_cycles = count * kilohertz / 1e9;
  // GeForce cards accumulate in 32 bits at half the rate.
  const double fp16 = chip->fp16 * tera_cycles * (holds_any(device.name, "GeForce") ? 0.5 : 1);
  return GpuPeaks{.gigabytes_per_s = count * chip->gigabytes_per_s_each,
                  .fp64 = chip->fp64 * tera_cycles,
                  .fp32 = chip->fp32 * tera_cycles,
                  .tf32 = has_tf32 ? fp16 / 2 : 0,
                  .fp16 = fp16,
                  .bf16 = model.has_bf16 ? fp16 : 0,
                  .fp8 = 0,
                  .int8 = 0,
                  .is_estimate = true};
}

std::optional<GpuPeaks> peaks_of(const trace::Device& device) {
  const std::string name = words_of(device.name);
  const auto is_in_name = [&](const auto& word) {
    return name.find(words_of({word.begin(), word.end()})) != std::string::npos;
  };
  if (std::ranges::any_of(std::views::split(variants, ' '), is_in_name)) return std::nullopt;
  const std::int64_t gib = std::max<std::int64_t>(device.memory_bytes, 0) >> 30;
  for (const Model& model : models) {
    if (gib >= model.least_gib &&
        std::ranges::all_of(std::views::split(model.words, ' '), is_in_name)) {
      return model.peaks;
    }
  }
  return std::nullopt;
}

}  // namespace stepscope::inline dialects
