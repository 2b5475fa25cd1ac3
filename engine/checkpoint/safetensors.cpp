#include <stepscope/autograd.hpp>
#include <stepscope/checkpoint.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/probe.hpp>

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "engine/checkpoint/files.h"
#include "engine/checkpoint/header.h"
#include "engine/checkpoint/naming_errors.h"

namespace stepscope::checkpoint {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::uint64_t max_header_bytes = 100'000'000;  // The format's own limit.

Header lay_out(const StateDict& tensors, const Metadata& metadata) {
  Header header{.metadata = metadata};
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) throw std::runtime_error{"tensor \"" + name + "\" is undefined"};
    header.tensors.push_back({.name = name, .dtype = tensor.dtype(), .shape = tensor.shape()});
  }
  // The widest elements go first, so that every tensor is aligned.
  std::ranges::stable_sort(header.tensors, std::greater{},
                           [](const TensorEntry& entry) { return size_of(entry.dtype); });
  std::int64_t offset = 0;
  for (TensorEntry& entry : header.tensors) {
    entry.begin = offset;
    entry.end = offset += tensors.at(entry.name).nbytes();
  }
  return header;
}

Header read_header(InputFile& file) {
  std::uint64_t size = 0;
  if (std::cmp_less(file.unread_bytes(), sizeof size)) {
    throw std::runtime_error{"it is too short to be a safetensors file"};
  }
  file.read(std::as_writable_bytes(std::span{&size, 1}));
  if (size > max_header_bytes) throw std::runtime_error{"it is not a safetensors file"};
  if (std::cmp_greater(size, file.unread_bytes())) throw std::runtime_error{"it is cut short"};

  std::string json(size, ' ');
  file.read(std::as_writable_bytes(std::span{json}));
  return parse_header(json, file.unread_bytes());
}

Tensor read_tensor(InputFile& file, const TensorEntry& entry) {
  Tensor tensor = empty(entry.shape, {.dtype = entry.dtype});
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  file.read(bytes);
  if (entry.dtype == DType::boolean) {
    for (std::byte& value : bytes) value = std::min(value, std::byte{1});
  }
  return tensor;
}

}  // namespace

void save(const std::filesystem::path& file, const StateDict& tensors, const Metadata& metadata) {
  const Scope scope{site_of("checkpoint::save", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_CHECKPOINT)};
  naming_errors("save", file, [&] {
    const Header header = lay_out(tensors, metadata);
    const std::string json = to_json(header);
    const std::uint64_t json_size = json.size();

    OutputFile output{file};
    output.write(std::as_bytes(std::span{&json_size, 1}));
    output.write(std::as_bytes(std::span{json}));
    const NoGrad no_grad;
    for (const TensorEntry& entry : header.tensors) {
      output.write(contiguous(to(tensors.at(entry.name), Device::cpu())).bytes());
    }
    output.commit();
  });
}

StateDict load(const std::filesystem::path& file) {
  STEPSCOPE_SCOPE("checkpoint::load");
  return naming_errors("load", file, [&] {
    InputFile input{file};
    StateDict tensors;
    const Header header = read_header(input);
    for (const TensorEntry& entry : header.tensors) tensors[entry.name] = read_tensor(input, entry);
    return tensors;
  });
}

Metadata load_metadata(const std::filesystem::path& file) {
  return naming_errors("load_metadata", file, [&] {
    InputFile input{file};
    return read_header(input).metadata;
  });
}

}  // namespace stepscope::checkpoint
