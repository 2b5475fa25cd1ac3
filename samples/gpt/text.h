#pragma once

#include <stepscope/data.hpp>

#include <cstdint>
#include <string>

namespace samples {

// Every run of `length` bytes in a text. The target is the same run, one byte later.
class Excerpts : public stepscope::data::Dataset {
 public:
  Excerpts(std::string text, std::int64_t length);
  std::int64_t size() const override { return std::ssize(text_) - length_; }
  stepscope::data::Example get(std::int64_t index) const override;

 private:
  stepscope::Tensor bytes_from(std::int64_t start) const;

  std::string text_;
  std::int64_t length_;
};

std::string default_text();

}  // namespace samples
