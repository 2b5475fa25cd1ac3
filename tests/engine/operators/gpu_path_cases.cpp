// The sizes aim at the kernels' paths: whole packs of 4 or 8 elements and short ones, several
// blocks, teams below and above a warp, and work that is cut into pieces.
#include <cmath>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

Case values(const std::string& name, const std::vector<Input>& inputs, const Compute& compute) {
  return {name, inputs, compute, {}, false};
}

// Where x is beyond the limit, the special value.
Tensor spiked(const Tensor& x, double limit, double special) {
  return masked_fill(x, x > limit, special);
}

Tensor channels_last(const Tensor& x) {
  return permute(contiguous(permute(x, {0, 2, 3, 1})), {0, 3, 1, 2});
}

Tensor drawn_across_memory(const Tensors& x) {
  Tensor target = transpose(empty_like(x[0]));
  normal_(target, 1, 2);
  return target;
}

Cases map_cases() {
  const Input sheet = real({37, 72});
  return {
      {"dense with a tail", {real({2051}), real({2051})}, COMPUTE(gelu(x[0]) * x[1])},
      {"rows and columns", {sheet, real({72}), real({37, 1})}, COMPUTE((x[0] + x[1]) * x[2] - 3)},
      {"unaligned", {sheet}, COMPUTE(slice(x[0], 1, 1, 65) * slice(x[0], 1, 4, 68))},
      {"many dimensions",
       {real({2, 1, 3, 1, 2, 1, 3}), real({2, 1, 3, 1, 5, 1})},
       COMPUTE(x[0] - x[1])},
      {"masks", {sheet, mask({37, 72})}, COMPUTE(where(x[1], x[0], 2) * (x[0] > 0))},
      {"integers", {integers({37, 72}, -99, 99)}, COMPUTE(to(x[0] * x[0] - 7, DType::u8))},
      {"no integer", {sheet}, COMPUTE(to(spiked(x[0], 1, NAN), DType::i64))},
      {"transposing", {real({2, 35, 5, 9})}, COMPUTE(channels_last(x[0]))},
      {"transposing integers", {integers({33, 70}, 0, 9)}, COMPUTE(contiguous(transpose(x[0])))},
      values("uniform", {real({1030})}, COMPUTE(rand_like(x[0]))),
      values("normal", {sheet}, drawn_across_memory),
      values("bounded", {sheet}, COMPUTE(randint(-5, 999, {1031}, {.device = x[0].device()}))),
      values("counting", {sheet}, COMPUTE(arange(9, -3000, -2, {.device = x[0].device()}))),
      values("shuffled", {sheet}, COMPUTE(randperm(300, {.device = x[0].device()}))),
      values("diagonal", {sheet}, COMPUTE(eye(35, {x[0].dtype(), x[0].device()}))),
      values("spaced", {sheet}, COMPUTE(linspace(-1, 2, 1029, {.device = x[0].device()}))),
  };
}

Cases fold_cases() {
  const Input line = real({70003});
  return {
      values("whole sum in pieces", {line}, COMPUTE(mean(x[0]))),
      values("rows in pieces", {real({2, 3, 33000})}, COMPUTE(sum(x[0], {0, 2}))),
      values("columns in pieces", {real({600, 132})}, COMPUTE(mean(x[0], 0))),
      values("odd columns in pieces", {integers({2, 2100, 7}, -99, 99)}, COMPUTE(min(x[0], 1))),
      {"rows for warps", {real({19, 100})}, COMPUTE(sum(x[0], 1))},
      {"rows for blocks", {real({5, 1030})}, COMPUTE(max(x[0], 1))},
      {"folds of an expanded row", {real({40})}, COMPUTE(sum(expand(x[0], {50, 40}), 0))},
      values("maximum of NaN", {real({9, 40})}, COMPUTE(max(spiked(x[0], 1.9, NAN), 1))),
      values("position in pieces", {integers({20000}, 0, 3000)}, COMPUTE(argmax(x[0]))),
      values("positions down columns", {integers({90, 40}, 0, 9)}, COMPUTE(argmin(x[0], 0))),
      values("position of NaN", {real({9, 300})}, COMPUTE(argmin(spiked(x[0], 1.98, NAN), 1))),
      values("position of infinity", {real({3, 70})},
             COMPUTE(argmax(spiked(x[0], -9, -INFINITY), 1))),
  };
}

Tensor normalized(const Tensors& x) { return layer_norm(x[0], x[1].shape(), x[1], x[2]); }

Cases row_cases() {
  const Input heads = real({2, 37, 8});
  return {
      {"softmax for warps", {real({19, 128}, -30, 30)}, COMPUTE(softmax(x[0]))},
      {"softmax for blocks", {real({3, 1031})}, COMPUTE(log_softmax(x[0]))},
      {"softmax of a long row", {real({17000})}, COMPUTE(log_softmax(x[0]))},
      {"softmax of columns", {real({40, 33})}, COMPUTE(softmax(x[0], 0))},
      {"softmax with a mask", {real({9, 200})}, COMPUTE(softmax(spiked(x[0], -1, -INFINITY)))},
      {"causal softmax",
       {heads, heads, heads},
       COMPUTE(scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true}))},
      {"layer norm for warps", {real({19, 96}), real({96}), real({96})}, normalized},
      {"layer norm for blocks", {real({3, 1031}), real({1031}), real({1031})}, normalized},
  };
}

Cases lookup_cases() {
  const Input images = real({3, 12, 9, 11});
  return {
      {"embedding", {integers({50}, 0, 20), real({20, 24})}, COMPUTE(embedding(x[0], x[1]))},
      {"gather", {real({40, 9}), integers({40, 32}, 0, 9)}, COMPUTE(gather(x[0], 1, x[1]))},
      {"scatter of integers",
       {integers({5}, -9, 9), integers({700}, 0, 5), integers({700}, -9, 9)},
       COMPUTE(scatter_add(x[0], 0, x[1], x[2]))},
      {"max pool with ties", {images}, COMPUTE(max_pool2d(relu(x[0] - 1), 3, {2, 1}))},
      {"average pool", {images}, COMPUTE(avg_pool2d(channels_last(x[0]), {3, 2}, {{{2, 1}}, 1}))},
      {"rotate", {real({2, 2, 19, 17}), integers({2}, -400, 400)}, COMPUTE(rotate(x[0], x[1]))},
  };
}

// More tensors than one launch takes: empty, short, unaligned, strided and of several blocks.
Tensor updated_many(const Tensors& x) {
  const Tensor state = stack({x[0], x[0] / 2, abs(x[0])});
  Tensors lists[4];
  for (std::int64_t index = 0, start = 0; index < 90; ++index) {
    const std::int64_t end = start + (index % 40 == 3 ? 1100 : index % 11);
    for (int list = 0; list < 4; ++list) {
      lists[list].push_back(
          slice(list < 3 ? state[list] : x[1], 0, start, end, index % 7 == 0 ? 2 : 1));
    }
    start = end;
  }
  adam_update_(lists[0], lists[3], lists[1], lists[2], {.learning_rate = 0.5, .epsilon = 0.1});
  sgd_update_(lists[0], lists[3], lists[1], {.learning_rate = 0.3, .momentum = 0.8});
  return state;
}

}  // namespace

Cases gpu_path_cases() {
  Cases cases{values("many tensors", {real({4000}), real({4000})}, updated_many)};
  for (const Cases& more : {map_cases(), fold_cases(), row_cases(), lookup_cases()}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

}  // namespace stepscope::test
