#pragma once

#include <stepscope/nn.hpp>
#include <stepscope/ops.hpp>

namespace samples {

using namespace stepscope;

struct AutoencoderSize {
  int image = 128;  // A multiple of 32.
  int width = 16;   // The channels of the first layer.
};

inline constexpr AutoencoderSize tiny_autoencoder{.image = 32, .width = 2};

// A variational autoencoder that squeezes a square RGB image into three numbers.
struct Autoencoder : nn::Module<Autoencoder> {
  static constexpr int latent_size = 3;
  static constexpr double divergence_weight = 1e-3;

  explicit Autoencoder(AutoencoderSize size = {}) : w{size.width}, side{size.image / 32} {}

  int w;
  int side;  // Of the smallest maps. The comments give the sizes for 128 x 128 images.

  // clang-format off
  nn::Sequential encoder{
      nn::Conv2d{    3,      w, 3, {.padding = 1}}, nn::ReLU{}, nn::MaxPool2d{2},  // 64 x 64
      nn::Conv2d{    w,  2 * w, 3, {.padding = 1}}, nn::ReLU{}, nn::MaxPool2d{2},  // 32 x 32
      nn::Conv2d{2 * w,  4 * w, 3, {.padding = 1}}, nn::ReLU{}, nn::MaxPool2d{2},  // 16 x 16
      nn::Conv2d{4 * w,  8 * w, 3, {.padding = 1}}, nn::ReLU{}, nn::MaxPool2d{2},  //  8 x  8
      nn::Conv2d{8 * w, 16 * w, 3, {.padding = 1}}, nn::ReLU{}, nn::MaxPool2d{2},  //  4 x  4
      nn::Flatten{},
      nn::Linear{16 * w * side * side, 16 * w}, nn::ReLU{}};
  nn::Linear mean{16 * w, latent_size};
  nn::Linear spread{16 * w, 1};
  nn::Sequential decoder{
      nn::Linear{latent_size, 16 * w}, nn::ReLU{},
      nn::Linear{16 * w, 16 * w * side * side}, nn::ReLU{},
      nn::Unflatten{1, {16 * w, side, side}},
      nn::ConvTranspose2d{16 * w, 8 * w, 4, {.stride = 2, .padding = 1}}, nn::ReLU{},  //   8 x   8
      nn::ConvTranspose2d{ 8 * w, 8 * w, 4, {.stride = 2, .padding = 1}}, nn::ReLU{},  //  16 x  16
      nn::ConvTranspose2d{ 8 * w, 4 * w, 4, {.stride = 2, .padding = 1}}, nn::ReLU{},  //  32 x  32
      nn::ConvTranspose2d{ 4 * w, 2 * w, 4, {.stride = 2, .padding = 1}}, nn::ReLU{},  //  64 x  64
      nn::ConvTranspose2d{ 2 * w,     w, 3, {.stride = 2, .padding = 1}}, nn::ReLU{},  // 127 x 127
      nn::ConvTranspose2d{     w,     3, 2}};
  // clang-format on

  nn::Members members() const override {
    return {{"encoder", encoder}, {"mean", mean}, {"spread", spread}, {"decoder", decoder}};
  }

  // Returns the loss: how badly the images are redrawn, and how far their codes are from N(0, 1).
  Tensor forward(const Tensor& images) const {
    const Tensor features = encoder(images);
    const Tensor centre = mean(features);
    const Tensor log_variance = spread(features);
    const Tensor latent = centre + randn_like(centre) * exp(log_variance / 2);
    const Tensor divergence = gaussian_kl_div(centre, log_variance);
    return mse_loss(decoder(latent), images) + divergence_weight * divergence;
  }
};

}  // namespace samples
