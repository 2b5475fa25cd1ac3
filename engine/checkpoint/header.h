// A safetensors file is the size of its header in 8 bytes, the header in JSON, and the data.
#pragma once

#include <stepscope/checkpoint.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::checkpoint {

struct TensorEntry {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  std::int64_t begin = 0;  // In bytes from the start of the data.
  std::int64_t end = 0;
};

struct Header {
  std::vector<TensorEntry> tensors;  // In the order of their data.
  Metadata metadata;
};

// Padded with spaces, so that the data is aligned.
std::string to_json(const Header& header);

// Throws unless the tensors cover exactly `data_bytes`, each with as much as its shape needs.
Header parse_header(std::string_view json, std::int64_t data_bytes);

}  // namespace stepscope::checkpoint
