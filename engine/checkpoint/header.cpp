#include "engine/checkpoint/header.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

namespace stepscope::checkpoint {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";

struct DTypeName {
  DType dtype;
  std::string_view name;
};

constexpr std::array<DTypeName, 6> dtype_names{{{DType::f32, "F32"},
                                                {DType::bf16, "BF16"},
                                                {DType::f16, "F16"},
                                                {DType::i64, "I64"},
                                                {DType::u8, "U8"},
                                                {DType::boolean, "BOOL"}}};

[[noreturn]] void refuse(const std::string& tensor, std::string_view fault) {
  throw std::runtime_error{fmt::format("tensor {:?} {}", tensor, fault)};
}

DType read_dtype(const std::string& tensor, const Json& entry) {
  const auto field = entry.find("dtype");
  if (field == entry.end() || !field->is_string()) refuse(tensor, "has no dtype");
  const auto& name = field->get_ref<const std::string&>();
  const auto* found = std::ranges::find(dtype_names, name, &DTypeName::name);
  if (found == dtype_names.end()) {
    refuse(tensor, fmt::format("is {:?}; the engine has F32, BF16, F16, I64, U8 and BOOL", name));
  }
  return found->dtype;
}

Shape read_sizes(const std::string& tensor, const Json& entry, const char* key) {
  const auto is_size = [](const Json& size) {
    return size.is_number_unsigned() && std::in_range<std::int64_t>(size.get<std::uint64_t>());
  };
  const auto field = entry.find(key);
  if (field == entry.end() || !field->is_array() || field->size() > Shape::max_rank ||
      !std::ranges::all_of(*field, is_size)) {
    refuse(tensor, fmt::format("needs up to {} sizes as its {}", Shape::max_rank, key));
  }
  return field->get<std::vector<std::int64_t>>();
}

TensorEntry read_entry(const std::string& name, const Json& entry) {
  const DType dtype = read_dtype(name, entry);
  const Shape shape = read_sizes(name, entry, "shape");
  const Shape offsets = read_sizes(name, entry, "data_offsets");
  if (offsets.size() != 2) refuse(name, "needs two data_offsets");

  std::int64_t bytes = size_of(dtype);
  for (const std::int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) refuse(name, "is impossibly large");
  }
  if (offsets[1] - offsets[0] != bytes) {
    refuse(name, fmt::format("has {} bytes, but {}{} takes {}", offsets[1] - offsets[0],
                             to_string(dtype), to_string(shape), bytes));
  }
  return {.name = name, .dtype = dtype, .shape = shape, .begin = offsets[0], .end = offsets[1]};
}

Metadata read_metadata(const Json& metadata) {
  if (metadata.is_null()) return {};
  if (!metadata.is_object() || !std::ranges::all_of(metadata, &Json::is_string)) {
    throw std::runtime_error{"its metadata is not a map of strings"};
  }
  return metadata.get<Metadata>();
}

void expect_exact_cover(const std::vector<TensorEntry>& tensors, std::int64_t data_bytes) {
  std::int64_t covered = 0;
  for (const TensorEntry& tensor : tensors) {
    if (tensor.begin != covered) refuse(tensor.name, "does not start where the one before ends");
    covered = tensor.end;
  }
  if (covered != data_bytes) {
    throw std::runtime_error{fmt::format("it {}: it has {} bytes of data, and its header lists {}",
                                         covered > data_bytes ? "is cut short" : "is too long",
                                         data_bytes, covered)};
  }
}

}  // namespace

std::string to_json(const Header& header) {
  Json json = Json::object();
  if (!header.metadata.empty()) json[metadata_key] = header.metadata;
  for (const TensorEntry& tensor : header.tensors) {
    if (tensor.name == metadata_key) refuse(tensor.name, "has a name that the format reserves");
    Json& entry = json[tensor.name];
    entry["dtype"] = std::ranges::find(dtype_names, tensor.dtype, &DTypeName::dtype)->name;
    entry["shape"] = std::vector(tensor.shape.begin(), tensor.shape.end());
    entry["data_offsets"] = {tensor.begin, tensor.end};
  }
  std::string text = json.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  return text;
}

Header parse_header(std::string_view json, std::int64_t data_bytes) {
  const Json parsed = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!parsed.is_object()) throw std::runtime_error{"its header is not a JSON object"};

  Header header;
  for (const auto& [name, value] : parsed.items()) {
    if (name == metadata_key) {
      header.metadata = read_metadata(value);
    } else {
      header.tensors.push_back(read_entry(name, value));
    }
  }
  std::ranges::sort(header.tensors, {},
                    [](const TensorEntry& tensor) { return std::pair{tensor.begin, tensor.end}; });
  expect_exact_cover(header.tensors, data_bytes);
  return header;
}

}  // namespace stepscope::checkpoint
