#include "engine/backend/rotation.h"
#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/staging.h"

namespace stepscope::engine::cpu {
namespace {

// Calls visit(target pixel, source pixel, weight) for each source that a rotated pixel blends.
template <class Visit>
void for_each_sample(std::int64_t height, std::int64_t width, double degrees, Visit visit) {
  const Rotation rotation = Rotation::by(degrees, height, width);
  for (std::int64_t row = 0; row < height; ++row) {
    for (std::int64_t column = 0; column < width; ++column) {
      rotation.for_each_source(row, column, [&](std::int64_t source, float weight) {
        visit(row * width + column, source, weight);
      });
    }
  }
}

}  // namespace

void CpuBackend::rotate(const Array& input, const Source& degrees, bool transposed,
                        const Array& output) {
  const Shape& shape = input.shape;
  const Scratch angle_memory{shape[0] * size_of(DType::f32)};
  const Array angles{Layout::contiguous(DType::f32, {shape[0]}), angle_memory.data()};
  copy(degrees, angles);

  const Staged values = Staged::input(input);
  const Staged result = Staged::output(output);
  const std::int64_t plane = shape[2] * shape[3];
  const std::int64_t image_size = shape[1] * plane;
  parallel_for(shape[0], 8 * image_size, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t image = begin; image < end; ++image) {
      const float* const from = values.data() + image * image_size;
      float* const to = result.data() + image * image_size;
      std::fill_n(to, image_size, 0.0f);
      for_each_sample(shape[2], shape[3], angles.data<float>()[image],
                      [=](std::int64_t target, std::int64_t source, float weight) {
                        if (transposed) std::swap(target, source);
                        for (std::int64_t start = 0; start < image_size; start += plane) {
                          to[start + target] += weight * from[start + source];
                        }
                      });
    }
  });
  result.commit();
}

}  // namespace stepscope::engine::cpu
