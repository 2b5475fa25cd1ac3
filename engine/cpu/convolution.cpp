#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/primitive.h"
#include "engine/cpu/staging.h"

namespace stepscope::engine::cpu {
namespace {

using Descriptor = dnnl::memory::desc;
using Format = dnnl::memory::format_tag;

enum class Unknown : std::uint8_t { features, image, weight };

// Images are channels-last, so that none is reordered between layers. Weights take whatever blocked
// layout the kernel prefers.
dnnl::primitive_desc_base describe(Unknown unknown, const Window& window, const Shape& image_shape,
                                   const Shape& weight_shape, const Shape& features_shape,
                                   bool has_bias, DType dtype, const dnnl::engine& engine,
                                   const dnnl::primitive_attr& attributes) {
  const auto descriptor = [dtype](const Shape& shape, Format format) {
    return Descriptor{{shape.begin(), shape.end()}, data_type_of(dtype), format};
  };
  const Descriptor image = descriptor(image_shape, Format::nhwc);
  const Descriptor weight = descriptor(weight_shape, Format::any);
  const Descriptor features = descriptor(features_shape, Format::nhwc);
  const Descriptor bias = has_bias ? descriptor({features_shape[1]}, Format::x) : Descriptor{};
  const dnnl::memory::dims stride{window.stride.height, window.stride.width};
  const dnnl::memory::dims gaps{window.dilation.height - 1, window.dilation.width - 1};
  const dnnl::memory::dims padding{window.padding.height, window.padding.width};
  constexpr auto direct = dnnl::algorithm::convolution_direct;

  dnnl::convolution_forward::primitive_desc forward{engine,   dnnl::prop_kind::forward_training,
                                                    direct,   image,
                                                    weight,   bias,
                                                    features, stride,
                                                    gaps,     padding,
                                                    padding,  attributes};
  if (unknown == Unknown::features) return forward;
  if (unknown == Unknown::image) {
    return dnnl::convolution_backward_data::primitive_desc{engine,   direct,  image,     weight,
                                                           features, stride,  gaps,      padding,
                                                           padding,  forward, attributes};
  }
  return dnnl::convolution_backward_weights::primitive_desc{
      engine, direct, image, weight, features, stride, gaps, padding, padding, forward, attributes};
}

// Computes one of the three arrays from the other two.
void solve_for(Unknown unknown, MatmulPrecision precision, const Window& window,
               const Array& image_array, const Array& weight_array, const Array* bias_array,
               const Array& features_array) {
  const DType dtype = product_dtype(image_array.dtype);
  const Staged image{image_array, channels_last_order(), dtype, unknown != Unknown::image};
  const Staged weight{weight_array, row_major_order(4), dtype, unknown != Unknown::weight};
  const Staged features{features_array, channels_last_order(), dtype, unknown != Unknown::features};
  std::optional<Staged> bias;
  if (bias_array) bias.emplace(*bias_array, Shape{0}, dtype, true);

  Shape grouped = weight_array.shape;
  if (window.groups > 1) {
    grouped[0] /= window.groups;
    grouped.insert(0, window.groups);
  }
  const Array filters = weight.array().seen_as(*weight.array().reshaped(grouped));
  const std::array settings{window.stride.height, window.stride.width,    window.padding.height,
                            window.padding.width, window.dilation.height, window.dilation.width};
  const auto run = [&](std::initializer_list<Argument> arguments, const Staged& result) {
    run_primitive({precision, settings, arguments, [&](const auto& engine, const auto& attributes) {
                     return describe(unknown, window, image_array.shape, grouped,
                                     features_array.shape, bias.has_value(), dtype, engine,
                                     attributes);
                   }});
    result.commit();
  };

  if (unknown == Unknown::features) {
    run({{DNNL_ARG_SRC, &image.array()},
         {DNNL_ARG_WEIGHTS, &filters},
         {DNNL_ARG_BIAS, bias ? &bias->array() : nullptr},
         {DNNL_ARG_DST, &features.array()}},
        features);
  } else if (unknown == Unknown::image) {
    run({{DNNL_ARG_DIFF_DST, &features.array()},
         {DNNL_ARG_WEIGHTS, &filters},
         {DNNL_ARG_DIFF_SRC, &image.array()}},
        image);
  } else {
    run({{DNNL_ARG_SRC, &image.array()},
         {DNNL_ARG_DIFF_DST, &features.array()},
         {DNNL_ARG_DIFF_WEIGHTS, &filters}},
        weight);
  }
}

}  // namespace

void CpuBackend::convolve(MatmulPrecision precision, const Window& window, const Array& image,
                          const Array& weight, const Array* bias, const Array& features) {
  solve_for(Unknown::features, precision, window, image, weight, bias, features);
}

void CpuBackend::convolve_transposed(MatmulPrecision precision, const Window& window,
                                     const Array& features, const Array& weight, const Array* bias,
                                     const Array& image) {
  solve_for(Unknown::image, precision, window, image, weight, nullptr, features);
  if (!bias) return;
  const Array per_channel = bias->seen_as(bias->unsqueezed(1).unsqueezed(1));
  map(Function::add, Domain::real, std::initializer_list<Source>{image, per_channel}, image);
}

void CpuBackend::convolve_for_weight(MatmulPrecision precision, const Window& window,
                                     const Array& image, const Array& features,
                                     const Array& weight) {
  solve_for(Unknown::weight, precision, window, image, weight, nullptr, features);
}

}  // namespace stepscope::engine::cpu
