#pragma once

#include <cstdint>

#include "samples/common/byte_images.h"

namespace samples {

// Random spiral galaxies on a dark sky, as RGB images of size x size pixels.
ByteImages draw_galaxies(std::int64_t count, int size);

}  // namespace samples
