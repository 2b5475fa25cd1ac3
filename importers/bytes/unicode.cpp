// Text as Windows saves it: in UTF-16, or behind a byte-order mark.
#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "importers/bytes/layer.h"

namespace stepscope::importers::bytes {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr char32_t byte_order_mark = 0xFEFF;
constexpr char32_t replacement = 0xFFFD;

char32_t unit_at(std::string_view text, std::size_t at, std::endian order) {
  const char32_t first = static_cast<unsigned char>(text[at]);
  const char32_t second = static_cast<unsigned char>(text[at + 1]);
  return order == std::endian::big ? first << 8 | second : second << 8 | first;
}

// Without a mark, UTF-16 is told by a beginning that is all ASCII text.
std::optional<std::endian> utf16_order(std::string_view head) {
  constexpr std::size_t sampled_bytes = 32;
  if (head.size() < 4) return std::nullopt;
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    bool is_ascii = true;
    for (std::size_t at = 0; at + 1 < std::min(head.size(), sampled_bytes); at += 2)
      is_ascii &= unit_at(head, at, order) >= '\t' && unit_at(head, at, order) <= '~';
    if (is_ascii || unit_at(head, 0, order) == byte_order_mark) return order;
  }
  return std::nullopt;
}

void append_utf8(char32_t code, std::string& text) {
  constexpr std::array<char32_t, 4> leads{0x00, 0xC0, 0xE0, 0xF0};
  const int following = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  text += static_cast<char>(leads[following] | code >> (6 * following));
  for (int left = following - 1; left >= 0; --left)
    text += static_cast<char>(0x80 | (code >> (6 * left) & 0x3F));
}

class Utf16 final : public Layer {
 public:
  Utf16(std::unique_ptr<Layer> below, std::endian order)
      : below_{std::move(below)}, order_{order} {}

  bool is_cut_off() const override { return below_->is_cut_off(); }

 private:
  std::size_t produce(std::span<char> buffer) override {
    std::size_t size = 0;
    while (size < buffer.size() && (taken_ < converted_.size() || convert_block())) {
      const std::size_t part = converted_.copy(&buffer[size], buffer.size() - size, taken_);
      taken_ += part;
      size += part;
    }
    return size;
  }

  bool convert_block() {
    const std::size_t size = below_->read(block_);
    converted_.clear();
    taken_ = 0;
    for (std::size_t at = 0; at + 1 < size; at += 2) convert(unit_at(block_, at, order_));
    return size > 0;
  }

  void convert(char32_t unit) {
    const bool is_high = unit >= 0xD800 && unit < 0xDC00;
    const bool is_low = unit >= 0xDC00 && unit < 0xE000;
    if (high_ != 0) {
      append_utf8(is_low ? 0x10000 + ((high_ - 0xD800) << 10) + (unit - 0xDC00) : replacement,
                  converted_);
    }
    const bool is_paired = high_ != 0 && is_low;
    high_ = is_high ? unit : 0;
    if (is_high || is_paired || unit == byte_order_mark) return;
    append_utf8(is_low ? replacement : unit, converted_);
  }

  std::unique_ptr<Layer> below_;
  std::endian order_;
  std::string block_ = std::string(std::size_t{64} << 10, '\0');
  std::string converted_;
  std::size_t taken_ = 0;
  char32_t high_ = 0;  // The first half of a pair, which may end a block.
};

class WithoutMark final : public Layer {
 public:
  explicit WithoutMark(std::unique_ptr<Layer> below) : below_{std::move(below)} {
    std::array<char, utf8_mark.size()> mark{};
    below_->read(mark);
  }

  bool is_cut_off() const override { return below_->is_cut_off(); }

 private:
  std::size_t produce(std::span<char> buffer) override { return below_->read(buffer); }

  std::unique_ptr<Layer> below_;
};

}  // namespace

std::unique_ptr<Layer> in_utf8(std::unique_ptr<Layer> below) {
  if (below->head().starts_with(utf8_mark)) return std::make_unique<WithoutMark>(std::move(below));
  const std::optional<std::endian> order = utf16_order(below->head());
  if (!order) return below;
  return std::make_unique<Utf16>(std::move(below), *order);
}

}  // namespace stepscope::importers::bytes
