#pragma once

#include <stepscope/creation.hpp>

#include <atomic>
#include <cstdint>

namespace stepscope {

// A seeded stream of random numbers. Each number follows from the seed and its position alone, so
// results do not depend on the number of threads. Threads may share a generator.
class Generator {
 public:
  explicit Generator(std::uint64_t seed = 0) : seed_{seed} {}

  // Starts the stream of this seed from its beginning.
  void manual_seed(std::uint64_t seed);
  std::uint64_t seed() const { return seed_; }
  // Takes the next `count` positions and returns the first.
  std::uint64_t advance(std::uint64_t count);

  // Single numbers, for code on the host.
  std::uint64_t next_bits();
  double next_uniform();  // In [0, 1).

 private:
  std::atomic<std::uint64_t> seed_;
  std::atomic<std::uint64_t> position_ = 0;
};

// What operators draw from when they are given no generator. While a loader fetches an example, it
// is that example's own.
Generator& default_generator();
void manual_seed(std::uint64_t seed);

// Uniform in [0, 1).
Tensor rand(const Shape& shape, const TensorOptions& options = {},
            Generator& generator = default_generator());
Tensor randn(const Shape& shape, const TensorOptions& options = {},
             Generator& generator = default_generator());
// Integers in [low, high), i64 unless the options say otherwise.
Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
               const TensorOptions& options = {}, Generator& generator = default_generator());
Tensor randperm(std::int64_t count, const TensorOptions& options = {},
                Generator& generator = default_generator());
Tensor rand_like(const Tensor& model, Generator& generator = default_generator());
Tensor randn_like(const Tensor& model, Generator& generator = default_generator());

void uniform_(const Tensor& target, double low = 0, double high = 1,
              Generator& generator = default_generator());
void normal_(const Tensor& target, double mean = 0, double deviation = 1,
             Generator& generator = default_generator());

// Zeroes each element with this probability and scales the others up to keep the mean.
Tensor dropout(const Tensor& input, double probability = 0.5, bool training = true,
               Generator& generator = default_generator());

}  // namespace stepscope
