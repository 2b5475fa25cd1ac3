#include <cmath>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

// For shapes [..., rows, inner] and [..., inner, columns].
double product_at(const Arguments& x, const Index& i) {
  return total({x[0].shape.back()}, [&](const Index& k) {
    Index left = i;
    Index right = i;
    left.back() = right[i.size() - 2] = k[0];
    return x[0](left) * x[1](right);
  });
}

double linear_at(const Arguments& x, const Index& i) {
  const double bias = x.size() > 2 ? x[2](i) : 0;
  return bias + total({x[1].shape[1]}, [&](const Index& k) {
           Index input = i;
           input.back() = k[0];
           return x[0](input) * x[1]({i.back(), k[0]});
         });
}

// For shapes [batch, position, width].
Reference attention(bool causal, double scale) {
  return [=](const Arguments& x) {
    return tabulate({x[0].shape[0], x[0].shape[1], x[2].shape[2]}, [&](const Index& i) {
      const Index visible{causal ? std::min(i[1] + 1, x[1].shape[1]) : x[1].shape[1]};
      const Values weights = tabulate(visible, [&](const Index& j) {
        return std::exp(scale * total({x[0].shape[2]}, [&](const Index& k) {
                          return x[0]({i[0], i[1], k[0]}) * x[1]({i[0], j[0], k[0]});
                        }));
      });
      return total(visible, [&](const Index& j) { return weights(j) * x[2]({i[0], j[0], i[2]}); }) /
             sum_of(weights.data);
    });
  };
}

Case product(const std::string& name, const Index& left, const Index& right, const Index& result) {
  return {"matmul " + name,
          {real(left), real(right)},
          COMPUTE(matmul(x[0], x[1])),
          by_index(result, product_at)};
}

}  // namespace

Cases matmul_cases() {
  const Compute multiply = COMPUTE(matmul(x[0], x[1]));
  return {
      product("of matrices", {3, 18}, {18, 5}, {3, 5}),
      product("of a column and a row", {3, 1}, {1, 4}, {3, 4}),
      product("of a batch and a matrix", {2, 3, 4}, {4, 5}, {2, 3, 5}),
      product("of a matrix and a batch", {3, 4}, {2, 4, 5}, {2, 3, 5}),
      product("of batches that broadcast", {2, 1, 3, 4}, {3, 4, 2}, {2, 3, 3, 2}),
      product("over nothing", {2, 0}, {0, 3}, {2, 3}),
      {"matmul of a matrix and a vector",
       {real({3, 4}), real({4})},
       multiply,
       by_index({3}, ELEMENT(product_at({x[0], {{4, 1}, x[1].data}}, {i[0], 0})))},
      {"matmul of a vector and a batch",
       {real({4}), real({2, 4, 3})},
       multiply,
       by_index({2, 3}, ELEMENT(product_at(x, {i[0], 0, i[1]})))},
      {"matmul of vectors",
       {real({4}), real({4})},
       multiply,
       by_index({}, ELEMENT(product_at({x[0], {{4, 1}, x[1].data}}, {0, std::ssize(i)})))},
      {"linear",
       {real({2, 3, 4}), real({5, 4}), real({5})},
       COMPUTE(linear(x[0], x[1], x[2])),
       by_index({2, 3, 5}, linear_at)},
      {"linear of a vector",
       {real({4}), real({1, 4})},
       COMPUTE(linear(x[0], x[1])),
       by_index({1}, linear_at)},
      {"linear of an empty batch",
       {real({0, 4}), real({5, 4}), real({5})},
       COMPUTE(linear(x[0], x[1], x[2])),
       constant({0, 5}, {})},
      {"scaled_dot_product_attention",
       {real({2, 3, 4}), real({1, 5, 4}), real({1, 5, 2})},
       COMPUTE(scaled_dot_product_attention(x[0], x[1], x[2])),
       attention(false, 0.5)},
      {"scaled_dot_product_attention causal",
       {real({2, 5, 3}), real({2, 4, 3}), real({2, 4, 2})},
       COMPUTE(scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true, .scale = 0.3})),
       attention(true, 0.3)},
  };
}

}  // namespace stepscope::test
