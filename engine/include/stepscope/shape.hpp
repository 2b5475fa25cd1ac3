#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace stepscope {

// One integer for each dimension: sizes, strides or a list of dimensions. It never allocates.
class Shape {
 public:
  static constexpr int max_rank = 8;
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> sizes) : Shape{std::span{sizes}} {}
  Shape(const std::vector<std::int64_t>& sizes) : Shape{std::span{sizes}} {}
  Shape(std::span<const std::int64_t> sizes) {
    for (const std::int64_t size : sizes) push_back(size);
  }
  static Shape filled(int rank, std::int64_t value);

  int rank() const { return rank_; }
  std::size_t size() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  // The product of the sizes. Throws if one is negative or the product overflows.
  std::int64_t numel() const;

  std::int64_t operator[](std::size_t dim) const { return values_[dim]; }
  std::int64_t& operator[](std::size_t dim) { return values_[dim]; }
  std::int64_t back() const { return values_[rank_ - 1]; }
  std::int64_t& back() { return values_[rank_ - 1]; }
  const std::int64_t* data() const { return values_.data(); }
  const_iterator begin() const { return values_.data(); }
  const_iterator end() const { return values_.data() + rank_; }
  iterator begin() { return values_.data(); }
  iterator end() { return values_.data() + rank_; }

  void push_back(std::int64_t value) {
    if (rank_ == max_rank) throw_too_many_dimensions();
    values_[rank_++] = value;
  }
  void insert(int dim, std::int64_t value);
  void erase(int dim);

  bool operator==(const Shape& other) const {
    if (rank_ != other.rank_) return false;
    for (int dim = 0; dim < rank_; ++dim) {
      if (values_[dim] != other.values_[dim]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] static void throw_too_many_dimensions();

  std::array<std::int64_t, max_rank> values_{};
  int rank_ = 0;
};

// As "[2, 3]".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace stepscope
