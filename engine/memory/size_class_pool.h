#pragma once

#include <array>
#include <vector>

#include "engine/memory/pool.h"

namespace stepscope::engine {

class Backend;

// The host's ordinary memory. It rounds requests up to size classes, and keeps a list for each.
class SizeClassPool final : public Pool {
 public:
  explicit SizeClassPool(Backend& backend) : backend_{backend} {}

  bool take(Block& block) override;
  void give_back(Block& block) noexcept override;
  void release_cache() override;
  std::int64_t reserved_bytes() const override { return reserved_; }

 private:
  // Free memory of one capacity. `cached` has room for all `count`, so freeing cannot fail.
  struct SizeClass {
    std::int64_t capacity = 0;
    std::size_t count = 0;
    std::vector<std::byte*> cached;
  };

  SizeClass& size_class_of(std::int64_t bytes);
  bool grow(SizeClass& size_class);

  Backend& backend_;
  std::array<SizeClass, 256> size_classes_;
  std::int64_t taken_ = 0;
  std::int64_t peak_taken_ = 0;
  std::int64_t reserved_ = 0;
};

}  // namespace stepscope::engine
