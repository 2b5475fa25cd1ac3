// One stage on the way from a file to the bytes that an importer reads.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace stepscope::importers::bytes {

class Layer {
 public:
  virtual ~Layer() = default;

  // The first few kilobytes. Ask before the first read(), which returns them too.
  std::string_view head() {
    if (!has_head_) {
      head_.resize(head_size);
      head_.resize(produce(head_));
      has_head_ = true;
    }
    return head_;
  }

  // Fills `buffer`, or as much of it as there is data for, and returns the size.
  std::size_t read(std::span<char> buffer) {
    const std::size_t from_head = head_.copy(buffer.data(), buffer.size(), head_bytes_read_);
    head_bytes_read_ += from_head;
    return from_head + produce(buffer.subspan(from_head));
  }

  // Whether its data, or that of a layer below, stopped short or failed a checksum.
  virtual bool is_cut_off() const = 0;

 private:
  static constexpr std::size_t head_size = 4096;

  virtual std::size_t produce(std::span<char> buffer) = 0;

  bool has_head_ = false;
  std::string head_;
  std::size_t head_bytes_read_ = 0;
};

// Each puts a layer on top if the bytes are in its form, and otherwise returns `below`.
std::unique_ptr<Layer> inflated(std::unique_ptr<Layer> below);
std::unique_ptr<Layer> in_utf8(std::unique_ptr<Layer> below);

}  // namespace stepscope::importers::bytes
