#include "outline/palette.h"

namespace stepscope::outline {
namespace {

using trace::Kind;
using trace::Role;

template <class Enum>
Rgb pick(Enum value, const std::array<Rgb, trace::count_of<Enum>>& colors) {
  return colors.at(static_cast<std::size_t>(value));
}

}  // namespace

Family family_of(Kind kind, Role role) {
  switch (role) {
    case Role::matmul:
    case Role::convolution:
    case Role::attention: return Family::matrix_work;
    case Role::collective:
    case Role::collective_wait: return Family::communication;
    case Role::loader_wait:
    case Role::loader_work: return Family::data;
    case Role::optimizer_step:
    case Role::zero_grad: return Family::optimizer;
    case Role::garbage_collection: return Family::garbage_collection;
    case Role::checkpoint: return Family::checkpoint;
    case Role::evaluation: return Family::evaluation;
    default: break;
  }
  switch (kind) {
    case Kind::op:
    case Kind::kernel:
    case Kind::graph: return Family::other_compute;
    case Kind::backward: return Family::backward;
    case Kind::memcpy:
    case Kind::memset: return Family::data;
    case Kind::runtime: return Family::gpu_call;
    default: return Family::range;
  }
}

Rgb color_of(Family family) {
  return pick(family, {0xf0a35e, 0x8ec7ec, 0xb7aee6, 0x6fcbab, 0xefe06e, 0xe4a3c7, 0xb9d987,
                       0xd3d8df, 0xc9a66b, 0x8f9bf0, 0x5fc9d3, 0xf7c59f, 0xc3d3e6});
}

Rgb color_of(trace::ThreadState state) {
  return pick(state, {0xd3d8df, 0x7fcf8f, 0xf07b6e, 0xd99bf0, 0xf2d14b, 0x9aa4b2});
}

Rgb color_of(analyzer::Part part) {
  return pick(part, {0x0072b2, 0xcc79a7, 0x56b4e9, 0x7f9cc4, 0xe69f00, 0x882255, 0xd55e00, 0x009e73,
                     0xf0e442, 0x8c6d31, 0x332288, 0x44aa99, 0xaa4499, 0x999999});
}

Rgb color_of(trace::Category category) {
  return pick(category,
              {0x009e73, 0xe69f00, 0xf0e442, 0xcc79a7, 0xd55e00, 0x0072b2, 0x56b4e9, 0x999999});
}

}  // namespace stepscope::outline
