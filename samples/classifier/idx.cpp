#include "samples/classifier/idx.h"

#include <stepscope/creation.hpp>
#include <stepscope/ops/view.hpp>

#include <fmt/format.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string_view>

#include "samples/common/files.h"

namespace samples {
namespace {

std::string gunzip(std::string compressed) {
  const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_GZIP;
  state->next_in = reinterpret_cast<std::uint8_t*>(compressed.data());
  state->avail_in = compressed.size();

  std::string plain;
  std::array<char, 1 << 16> piece{};
  while (state->block_state != ISAL_BLOCK_FINISH) {
    state->next_out = reinterpret_cast<std::uint8_t*>(piece.data());
    state->avail_out = piece.size();
    const bool failed = isal_inflate(state.get()) != ISAL_DECOMP_OK;
    const bool ran_dry = state->avail_out > 0 && state->block_state != ISAL_BLOCK_FINISH;
    if (failed || ran_dry) throw std::invalid_argument{"its gzip data is damaged or cut short"};
    plain.append(piece.data(), piece.size() - state->avail_out);
  }
  return plain;
}

// The header is 0, 0, 8 (for bytes) and the rank, and then each size in four bytes, high first.
Tensor parse(std::string_view bytes, char rank) {
  const std::size_t header_size = 4 + 4 * rank;
  if (!bytes.starts_with(std::string{0, 0, 8, rank}) || bytes.size() < header_size) {
    throw std::invalid_argument{fmt::format("it is not an IDX file of rank {:d}", rank)};
  }
  Shape shape = Shape::filled(rank, 0);
  for (int at = 0; at < 4 * rank; ++at) {
    shape[at / 4] = shape[at / 4] * 256 + static_cast<std::uint8_t>(bytes[4 + at]);
  }
  bytes.remove_prefix(header_size);
  if (bytes.empty() || shape.numel() != std::ssize(bytes)) {
    throw std::invalid_argument{
        fmt::format("it has {} bytes of data for the shape {}", bytes.size(), to_string(shape))};
  }
  return from_bytes(std::as_bytes(std::span{bytes}), shape, DType::u8);
}

Tensor read_idx(std::string file, char rank) {
  if (!std::filesystem::exists(file) && std::filesystem::exists(file + ".gz")) file += ".gz";
  std::string bytes = read_file(file);
  try {
    return parse(bytes.starts_with("\x1f\x8b") ? gunzip(std::move(bytes)) : bytes, rank);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error{file + ": " + error.what()};
  }
}

}  // namespace

ByteImages read_labelled_images(const std::filesystem::path& folder, const std::string& part) {
  const MemoryRoleScope role{MemoryRole::input};
  const Tensor images = read_idx(folder / (part + "-images-idx3-ubyte"), 3);
  const Tensor labels = read_idx(folder / (part + "-labels-idx1-ubyte"), 1);
  if (images.size(0) != labels.size(0)) {
    throw std::runtime_error{fmt::format("{}-*: there are {} images but {} labels",
                                         (folder / part).string(), images.size(0), labels.size(0))};
  }
  return ByteImages{unsqueeze(images, 1), to(labels, DType::i64)};
}

}  // namespace samples
