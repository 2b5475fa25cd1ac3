#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

bool contains(const Values& images, const Index& at) {
  return at[2] >= 0 && at[2] < images.shape[2] && at[3] >= 0 && at[3] < images.shape[3];
}

// Each weight joins a position of the features to one of the image.
Reference convolution(const Index& shape, const ConvTranspose2dOptions& options, bool transposed) {
  return [=](const Arguments& x) {
    Values result =
        tabulate(shape, [&](const Index& i) { return x.size() > 2 ? x[2]({i[1]}) : 0; });
    const Index& weight = x[1].shape;
    for_each_index(transposed ? x[0].shape : shape, [&](const Index& f) {
      for_each_index({weight[1], weight[2], weight[3]}, [&](const Index& k) {
        const Index pixel{
            f[0], f[1] / (weight[0] / options.groups) * weight[1] + k[0],
            f[2] * options.stride.height - options.padding.height + k[1] * options.dilation.height,
            f[3] * options.stride.width - options.padding.width + k[2] * options.dilation.width};
        if (!contains(transposed ? result : x[0], pixel)) return;
        result(transposed ? pixel : f) +=
            x[1]({f[1], k[0], k[1], k[2]}) * x[0](transposed ? f : pixel);
      });
    });
    return result;
  };
}

Reference pooling(const Index& shape, Size2d kernel, int stride, int padding, bool is_max) {
  return by_index(shape, [=](const Arguments& x, const Index& i) {
    const Values patch = tabulate({kernel.height, kernel.width}, [&](const Index& k) {
      const Index pixel{i[0], i[1], i[2] * stride - padding + k[0], i[3] * stride - padding + k[1]};
      const double outside = is_max ? -INFINITY : 0;
      return contains(x[0], pixel) ? x[0](pixel) : outside;
    });
    return is_max ? std::ranges::max(patch.data) : mean_of(patch.data);
  });
}

// Every pixel is a tent, set down where the rotation carries it.
double rotated_at(const Values& images, double degrees, const Index& i) {
  const double centre_y = (images.shape[2] - 1) / 2.0;
  const double centre_x = (images.shape[3] - 1) / 2.0;
  const double radius = std::hypot(i[3] - centre_x, centre_y - i[2]);
  const double angle =
      std::atan2(centre_y - i[2], i[3] - centre_x) - degrees * std::numbers::pi / 180;
  const auto tent = [](double distance) { return std::max(1 - std::abs(distance), 0.0); };
  return total({images.shape[2], images.shape[3]}, [&](const Index& p) {
    return images({i[0], i[1], p[0], p[1]}) * tent(centre_y - radius * std::sin(angle) - p[0]) *
           tent(centre_x + radius * std::cos(angle) - p[1]);
  });
}

// oneDNN picks among many kernels by the geometry, so no list made by hand reaches them all.
Case random_convolution(int seed) {
  std::mt19937 random(seed);
  const auto from = [&](int low, int high) -> std::int64_t {
    return low + random() % (high - low + 1);
  };
  const ConvTranspose2dOptions options{.stride = {from(1, 3), from(1, 3)},
                                       .padding = {from(0, 2), from(0, 2)},
                                       .dilation = {from(1, 2), from(1, 2)},
                                       .groups = from(1, 2)};
  const Index weight{options.groups * from(1, 3), from(1, 2), from(1, 3), from(1, 3)};
  Index features{from(1, 2), weight[0]};
  Index image{features[0], options.groups * weight[1]};
  for (const auto axis : {&Size2d::height, &Size2d::width}) {
    const std::int64_t reach = options.dilation.*axis * (weight[image.size()] - 1) + 1;
    features.push_back(from(1, 3) + 2 * options.padding.*axis / options.stride.*axis + 1);
    image.push_back((features.back() - 1) * options.stride.*axis + reach -
                    2 * options.padding.*axis);
  }
  const bool transposed = seed % 2 == 1;
  const Compute compute = [=](const Tensors& x) {
    return transposed ? conv_transpose2d(x[0], x[1], {}, options)
                      : conv2d(x[0], x[1], {},
                               {options.stride, options.padding, options.dilation, options.groups});
  };
  return {(transposed ? "conv_transpose2d of seed " : "conv2d of seed ") + std::to_string(seed),
          {real(transposed ? features : image), real(weight)},
          compute,
          convolution(transposed ? image : features, options, transposed)};
}

}  // namespace

Cases image_cases() {
  const Input images = real({2, 2, 4, 5});
  Cases cases{
      {"conv2d",
       {images, real({3, 2, 3, 3}), real({3})},
       COMPUTE(conv2d(x[0], x[1], x[2], {.padding = 1})),
       convolution({2, 3, 4, 5}, {.padding = 1}, false)},
      {"conv2d with every option",
       {real({1, 4, 7, 6}), real({6, 2, 2, 3})},
       COMPUTE(conv2d(x[0], x[1], {}, {{3, 2}, {0, 1}, {2, 1}, 2})),
       convolution({1, 6, 2, 3}, {{3, 2}, {0, 1}, 0, {2, 1}, 2}, false)},
      {"conv2d depthwise",
       {images, real({2, 1, 3, 3}), real({2})},
       COMPUTE(conv2d(x[0], x[1], x[2], {.groups = 2})),
       convolution({2, 2, 2, 3}, {.groups = 2}, false)},
      {"conv2d padded past the kernel",
       {real({1, 1, 2, 2}), real({1, 1, 1, 1}), real({1})},
       COMPUTE(conv2d(x[0], x[1], x[2], {.padding = 2})),
       convolution({1, 1, 6, 6}, {.padding = 2}, false)},
      {"conv2d of one image",
       {real({1, 2, 3, 3}), real({3, 2, 2, 2})},
       COMPUTE(unsqueeze(conv2d(x[0][0], x[1]), 0)),
       convolution({1, 3, 2, 2}, {}, false)},
      {"conv2d of an empty batch",
       {real({0, 2, 3, 3}), real({3, 2, 2, 2}), real({3})},
       COMPUTE(conv2d(x[0], x[1], x[2])),
       constant({0, 3, 2, 2}, {})},
      {"conv_transpose2d",
       {real({2, 2, 2, 3}), real({2, 3, 4, 4}), real({3})},
       COMPUTE(conv_transpose2d(x[0], x[1], x[2], {.stride = 2, .padding = 1})),
       convolution({2, 3, 4, 6}, {.stride = 2, .padding = 1}, true)},
      {"conv_transpose2d with every option",
       {real({1, 4, 2, 3}), real({4, 3, 2, 3}), real({6})},
       COMPUTE(conv_transpose2d(x[0], x[1], x[2], {{3, 2}, {0, 1}, {2, 1}, {2, 1}, 2})),
       convolution({1, 6, 8, 6}, {{3, 2}, {0, 1}, {2, 1}, {2, 1}, 2}, true)},
      {"max_pool2d",
       {real({1, 19, 5, 4})},
       COMPUTE(max_pool2d(x[0], 2)),
       pooling({1, 19, 2, 2}, 2, 2, 0, true)},
      {"max_pool2d overlapping",
       {images},
       COMPUTE(max_pool2d(x[0], {3, 2}, {1, 1})),
       pooling({2, 2, 4, 6}, {3, 2}, 1, 1, true)},
      {"avg_pool2d",
       {images},
       COMPUTE(avg_pool2d(x[0], 3, {2, 1})),
       pooling({2, 2, 2, 3}, 3, 2, 1, false)},
      {"avg_pool2d with gaps",
       {images},
       COMPUTE(avg_pool2d(x[0], 1, {.stride = 3})),
       pooling({2, 2, 2, 2}, 1, 3, 0, false)},
      {"rotate",
       {real({1, 2, 3, 4})},
       COMPUTE(rotate(x[0], 25)),
       by_index({1, 2, 3, 4}, ELEMENT(rotated_at(x[0], 25, i)))},
      {"rotate a quarter turn to the left",
       {real({1, 3, 3})},
       COMPUTE(rotate(x[0], 90)),
       by_index({1, 3, 3}, ELEMENT(x[0]({0, i[2], 2 - i[1]})))},
      {"rotate each by its own angle",
       {real({2, 1, 3, 4}), integers({2}, -400, 400)},
       COMPUTE(rotate(x[0], x[1])),
       by_index({2, 1, 3, 4}, ELEMENT(rotated_at(x[0], x[1]({i[0]}), i)))},
  };
  for (int seed = 0; seed < 16; ++seed) cases.push_back(random_convolution(seed));
  return cases;
}

}  // namespace stepscope::test
