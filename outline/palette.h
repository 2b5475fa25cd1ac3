// The colours of charts, in the HTML report and the viewer alike. Parts and categories have those
// of Okabe and Ito, which colour-blind readers can tell apart.
#pragma once

#include <array>
#include <cstdint>

#include "analyzer/parts.h"

namespace stepscope::outline {

using Rgb = std::uint32_t;  // 0xRRGGBB

// What the events of one colour on a timeline have in common.
enum class Family : std::uint8_t {
  matrix_work,
  other_compute,
  backward,
  optimizer,
  data,
  communication,
  gpu_call,
  range,
  garbage_collection,
  checkpoint,
  evaluation,
  users_code,  // These two are for the frames of Python stacks.
  library_code,
};

Family family_of(trace::Kind kind, trace::Role role);

Rgb color_of(Family family);
Rgb color_of(trace::ThreadState state);
Rgb color_of(analyzer::Part part);
Rgb color_of(trace::Category category);
// For memory that has no categories.
constexpr Rgb memory_color = 0x0072b2;

// From the bottom of a stacked plot: what stays, then what comes and goes.
constexpr std::array stacked_categories{
    trace::Category::parameter, trace::Category::optimizer_state, trace::Category::input,
    trace::Category::gradient,  trace::Category::activation,      trace::Category::autograd_detail,
    trace::Category::temporary, trace::Category::unknown};

struct RoleColor {
  trace::Role role;
  Rgb color;
};

// Of the points of a roofline. The last is that of all other roles.
constexpr std::array roofline_colors{
    RoleColor{trace::Role::matmul, 0x0072b2}, RoleColor{trace::Role::convolution, 0x009e73},
    RoleColor{trace::Role::attention, 0xcc79a7}, RoleColor{trace::Role::none, 0xe69f00}};

}  // namespace stepscope::outline

template <>
struct stepscope::trace::Spellings<stepscope::outline::Family> {
  static constexpr std::array names{
      "matmul, convolution", "other compute", "backward",        "optimizer",          "data",
      "communication",       "GPU calls",     "ranges, modules", "garbage collection", "checkpoint",
      "evaluation",          "your code",     "library code"};
};
