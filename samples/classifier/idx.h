// IDX, the format of MNIST and its relatives.
#pragma once

#include <filesystem>
#include <string>

#include "samples/common/byte_images.h"

namespace samples {

// Reads PART-images-idx3-ubyte and PART-labels-idx1-ubyte from the folder. Either may be gzipped,
// and its name may end in .gz. An image comes out as [1, height, width].
ByteImages read_labelled_images(const std::filesystem::path& folder, const std::string& part);

}  // namespace samples
