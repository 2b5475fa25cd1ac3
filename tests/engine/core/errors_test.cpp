#include <stepscope/ops.hpp>

#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

const Shape matrix{2, 3};
const Shape images{1, 2, 4, 4};

Tensor indices(std::initializer_list<double> values) { return to(tensor(values), DType::i64); }

TEST(Errors, NameTheOperatorAndTheShapes) {
  const Tensor x = ones(matrix);
  EXPECT_ERROR(x + ones({4}), "add: shapes [2, 3] and [4] do not broadcast");
  EXPECT_ERROR(x[0] += x, "add_: shape [2, 3] does not broadcast to the target's [3]");
  EXPECT_ERROR(matmul(x, x), "matmul: shapes [2, 3] and [2, 3] cannot be multiplied");
  EXPECT_ERROR(matmul(x, ones({2})), "matmul: shapes [2, 3] and [2] cannot be multiplied");
  EXPECT_ERROR(linear(x, ones({3, 2})), "linear: an input of shape [2, 3] does not fit a weight");
  EXPECT_ERROR(linear(x, x, x), "linear: a bias of shape [2, 3]");
  EXPECT_ERROR(reshape(x, {4, -1}), "reshape: shape [2, 3] cannot become [4, -1]");
  EXPECT_ERROR(view(transpose(x), {6}), "view: shape [3, 2] with strides [1, 3] cannot be viewed");
  EXPECT_ERROR(expand(x, {3}), "expand: shape [2, 3] cannot be expanded to [3]");
  EXPECT_ERROR(permute(x, {0, 0}), "permute: dims [0, 0] do not name each dimension");
  EXPECT_ERROR(cat({x, ones({2, 4})}), "cat: shapes [2, 3] and [2, 4] cannot be joined");
  EXPECT_ERROR(stack({x, ones({3})}, 2), "stack: shapes [2, 3] and [3] cannot be joined");
  EXPECT_ERROR(sum(x, {1, -1}), "sum: dims [1, -1] name a dimension of shape [2, 3] twice");
  EXPECT_ERROR(max(ones({0, 2}), 0), "max: shape [0, 2] has no elements");
  EXPECT_ERROR(layer_norm(x, {2}), "layer_norm: shape [2, 3] does not end in");
  EXPECT_ERROR(batch_norm(x, ones({2}), ones({2})), "batch_norm: f32[2] is not one real number");
  EXPECT_ERROR(mse_loss(x, ones({3})), "mse_loss: the input has shape [2, 3], but the target has");
  EXPECT_ERROR(scaled_dot_product_attention(x, ones({2, 4}), x),
               "scaled_dot_product_attention: query [2, 3], key [2, 4] and value [2, 3]");
  EXPECT_ERROR(x.item(), "item: needs one element, not shape [2, 3]");
  EXPECT_ERROR(tensor({1, 2}, matrix), "tensor: 8 bytes, or 2 values, do not fill f32[2, 3]");
}

TEST(Errors, CoverImages) {
  const Tensor x = ones(images);
  const Tensor weight = ones({2, 2, 3, 3});
  EXPECT_ERROR(conv2d(x, ones({2, 3, 3, 3})),
               "conv2d: an input of shape [1, 2, 4, 4] does not fit");
  EXPECT_ERROR(conv2d(x, weight, {}, {.dilation = 2}), "conv2d: the kernel [3, 3] with dilation");
  EXPECT_ERROR(conv2d(x, weight, {}, {.stride = 0}), "conv2d: the stride [0, 0] must be");
  EXPECT_ERROR(conv2d(x, weight, {}, {.groups = 0}), "conv2d: an input of shape");
  EXPECT_ERROR(conv_transpose2d(x, weight, {}, {.output_padding = 1}),
               "conv_transpose2d: the output padding [1, 1]");
  EXPECT_ERROR(max_pool2d(x, 2, {.padding = 2}),
               "max_pool2d: the padding [2, 2] is more than half");
  EXPECT_ERROR(avg_pool2d(ones(matrix), 2), "avg_pool2d: needs images");
  EXPECT_ERROR(rotate(x, ones({2})), "rotate: angles of shape [2] do not fit");
}

TEST(Errors, NameTheDtypes) {
  const Tensor x = ones(matrix);
  const Tensor whole = to(x, DType::i64);
  EXPECT_ERROR(linear(x, to(x, DType::f16)),
               "linear: the dtypes of f32[2, 3] and f16[2, 3] differ");
  EXPECT_ERROR(mean(whole), "mean: needs a floating-point tensor, not i64[2, 3]");
  EXPECT_ERROR(whole /= 2, "div_: the result is f32, which the target i64[2, 3] cannot hold");
  EXPECT_ERROR(where(x, x, x), "where: the mask must be bool, not f32[2, 3]");
  EXPECT_ERROR(cross_entropy(x, ones({2})),
               "cross_entropy: an input of shape [2, 3] needs a target");
  EXPECT_ERROR(whole.set_requires_grad(), "set_requires_grad: needs a floating-point tensor");
  EXPECT_ERROR(x.values<std::int64_t>(), "values: asked for i64 from f32[2, 3]");
}

TEST(Errors, GiveTheIndexThatIsOutOfRange) {
  const Tensor x = ones(matrix);
  EXPECT_ERROR(x[-3], "select: index -3 is out of range for dim 0 of shape [2, 3]");
  EXPECT_ERROR(softmax(x, 2), "softmax: dim 2 is out of range for shape [2, 3]");
  EXPECT_ERROR(narrow(x, 1, 2, 2), "narrow: 2 elements from 2 do not fit");
  EXPECT_ERROR(embedding(indices({0, 2}), x), "embedding: gather: index 2 is out of range");
  EXPECT_ERROR(cross_entropy(x, indices({-1, 0})),
               "cross_entropy: gather: index -1 is out of range");
  EXPECT_ERROR(one_hot(indices({5}), 5), "one_hot: scatter_add: index 5 is out of range");
  EXPECT_THROW(x[2], std::out_of_range);
  EXPECT_THROW(x + ones({4}), std::invalid_argument);
}

TEST(Errors, CatchSizesThatCannotBe) {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  EXPECT_ERROR(zeros({2, -1}), "zeros: shape [2, -1] has a negative size");
  EXPECT_ERROR(randn({huge, huge}), "randn: shape [1099511627776, 1099511627776] has too many");
  EXPECT_ERROR(expand(ones({}), {huge, 0, huge}), "expand: shape");
  EXPECT_ERROR(arange(0, 1, 0), "arange: cannot go from 0 to 1 in steps of 0");
  EXPECT_ERROR(unsqueeze(ones(Shape::filled(8, 1)), 0), "Shape: a tensor has at most 8");
}

TEST(Errors, CoverMisuseOfTensors) {
  const Tensor x = ones(matrix);
  EXPECT_ERROR(x + Tensor{}, "add: tensor 1 is undefined");
  EXPECT_ERROR(Tensor{}.shape(), "Tensor: the tensor is undefined");
  EXPECT_ERROR(zero_(expand(x[0], matrix)), "zero_: elements of the target");
  EXPECT_ERROR(transpose(x).bytes(), "bytes: needs a contiguous tensor");
  EXPECT_ERROR(sum(x).backward(), "backward: the tensor (shape []) depends on nothing");
  EXPECT_ERROR(x.backward(), "backward: a tensor of shape [2, 3] needs a gradient");
  EXPECT_ERROR(x.set_grad(x[0]), "set_grad: the gradient is f32[3] on cpu");
  EXPECT_ERROR(sgd_update_(std::vector{x}, std::vector{x[0]}, {}, {}),
               "sgd_update_: parameter 0 has shape [2, 3], but its gradient or state has [3]");
  EXPECT_ERROR(dropout(x, 1.5), "dropout: the probability 1.5");
  EXPECT_ERROR(set_num_threads(0), "set_num_threads: the count 0");
  EXPECT_ERROR(Device{"cuda:x"}, "Device: 'cuda:x' is not");
  EXPECT_ERROR(to(x, Device{"cuda:99"}), "to: cuda:99 is not available");
}

}  // namespace
}  // namespace stepscope
