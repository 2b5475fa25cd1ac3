#include "samples/vae/galaxies.h"

#include <stepscope/random.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace samples {
namespace {

using Colour = std::array<float, 3>;

float between(float low, float high) {
  return std::lerp(low, high, static_cast<float>(default_generator().next_uniform()));
}

// A bulge of old, yellow stars in a tilted disc whose arms hold young, blue ones.
struct Galaxy {
  float radius = between(0.15, 0.4);
  float flatness = between(0.35, 1);
  float heading = between(0, 2 * std::numbers::pi);
  float arms = std::floor(between(2, 5));
  float winding = between(-6, 6);

  // The image runs from -1 to 1 in both directions.
  Colour colour_at(float x, float y) const {
    const float along = x * std::cos(heading) + y * std::sin(heading);
    const float across = (y * std::cos(heading) - x * std::sin(heading)) / flatness;
    const float distance = std::hypot(along, across) / radius;
    const float phase = arms * std::atan2(across, along) + winding * std::log(distance + 0.1F);

    const float bulge = std::exp(-6 * distance * distance);
    const float disc = std::exp(-distance) * (0.6F + 0.4F * std::cos(phase));
    return {bulge + 0.55F * disc, 0.85F * bulge + 0.7F * disc, 0.55F * bulge + disc};
  }
};

void draw(const Galaxy& galaxy, int size, std::span<std::uint8_t> pixels) {
  const auto centred = [size](int index) { return (2.0F * index + 1) / size - 1; };
  for (int row = 0; row < size; ++row) {
    for (int column = 0; column < size; ++column) {
      const Colour colour = galaxy.colour_at(centred(column), centred(row));
      for (int channel = 0; channel < 3; ++channel) {
        pixels[(channel * size + row) * size + column] =
            static_cast<std::uint8_t>(255 * std::min(colour[channel], 1.0F));
      }
    }
  }
}

}  // namespace

ByteImages draw_galaxies(std::int64_t count, int size) {
  const MemoryRoleScope role{MemoryRole::input};
  const Tensor images = empty({count, 3, size, size}, {.dtype = DType::u8});
  const std::span<std::uint8_t> pixels = images.mutable_values<std::uint8_t>();
  const std::int64_t image_bytes = 3 * size * size;
  for (std::int64_t i = 0; i < count; ++i) {
    draw(Galaxy{}, size, pixels.subspan(i * image_bytes, image_bytes));
  }
  return ByteImages{images};
}

}  // namespace samples
