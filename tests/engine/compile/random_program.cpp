#include "tests/engine/compile/random_program.h"

#include <stepscope/ops.hpp>

#include <algorithm>
#include <random>

namespace stepscope::test {
namespace {

bool broadcasts_to(const Shape& shape, const Shape& target) {
  const int added = target.rank() - shape.rank();
  for (int dim = 0; added >= 0 && dim < shape.rank(); ++dim) {
    if (shape[dim] != 1 && shape[dim] != target[dim + added]) return false;
  }
  return added >= 0;
}

class RandomProgram {
 public:
  RandomProgram(std::uint32_t seed, const std::vector<Tensor>& writable, const Tensor& weight,
                double number)
      : random_{seed}, number_{number}, pool_{{weight, false}} {
    for (const Tensor& tensor : writable) pool_.push_back({tensor, true});
  }

  std::vector<Tensor> run() {
    for (int steps = 4 + below(24); steps > 0; --steps) {
      const Entry entry = pick();
      const int kind = below(20);
      if (kind < 6) {
        pool_.push_back({unary(entry.tensor), true});
      } else if (kind < 13) {
        pool_.push_back({binary(entry.tensor, partner_of(entry.tensor)), true});
      } else if (kind < 16) {
        pool_.push_back(view_of(entry));
      } else if (kind < 18) {
        pool_.push_back({other(entry.tensor), true});
      } else if (entry.is_writable) {
        change(entry.tensor, partner_of(entry.tensor));
      }
    }
    std::vector<Tensor> results{pool_.back().tensor};
    for (int more = below(3); more > 0; --more) results.push_back(pick().tensor);
    return results;
  }

 private:
  struct Entry {
    Tensor tensor;
    bool is_writable;
  };

  int below(std::size_t count) { return static_cast<int>(random_() % count); }

  // Mostly the newest, so that chains form.
  Entry pick() { return below(3) > 0 ? pool_.back() : pool_[below(pool_.size())]; }

  Tensor partner_of(const Tensor& tensor) {
    std::vector<Tensor> fitting;
    for (const Entry& entry : pool_) {
      if (broadcasts_to(entry.tensor.shape(), tensor.shape())) fitting.push_back(entry.tensor);
    }
    return fitting[below(fitting.size())];
  }

  Tensor unary(const Tensor& x) {
    switch (below(14)) {
      case 0: return -x;
      case 1: return tanh(x);
      case 2: return sigmoid(x);
      case 3: return relu(x);
      case 4: return silu(x);
      case 5: return gelu(x);
      case 6: return sin(x) * number_;
      case 7: return sqrt(abs(x) + 1);
      case 8: return floor(x);
      case 9: return clamp(x, -1, 1);
      case 10: return pow(sigmoid(x), 3);
      case 11: return to(to(x > 0, DType::i64) * 3, DType::f32);
      case 12: return x / (1 + x.numel());
      default: return clone(x);
    }
  }

  Tensor binary(const Tensor& x, const Tensor& y) {
    switch (below(8)) {
      case 0: return x + y;
      case 1: return y - x;
      case 2: return x * y;
      case 3: return x / (square(y) + 1);
      case 4: return maximum(x, y);
      case 5: return where(logical_and(y > 0, x < 1), x, 0.5);
      case 6: return x * (y > 0);
      default: return pow(2, tanh(x)) + y;
    }
  }

  Entry view_of(const Entry& entry) {
    const Tensor& x = entry.tensor;
    if (x.ndim() == 0) return {expand(x, {2, 3}), false};
    const int dim = below(x.ndim());
    switch (below(6)) {
      case 0: return {transpose(x, 0, dim), entry.is_writable};
      case 1: return {slice(x, dim, x.size(dim) / 2, x.size(dim)), entry.is_writable};
      case 2: return {slice(x, dim, 0, x.size(dim), 2), entry.is_writable};
      case 3: return {select(x, dim, -1), entry.is_writable};
      case 4: return {x.detach(), entry.is_writable};
      default: return {flatten(x), entry.is_writable};
    }
  }

  Tensor other(const Tensor& x) {
    switch (below(5)) {
      case 0: return mean(x, -1, true);
      case 1: return softmax(x, 0);
      case 2: return dropout(x, 0.25);
      case 3: return x + randn_like(x);
      default: {
        const NoGrad no_grad;
        return x * 2;
      }
    }
  }

  void change(const Tensor& target, const Tensor& source) {
    switch (below(6)) {
      case 0: add_(target, source); break;
      case 1: mul_(target, source); break;
      case 2: copy_(target, source); break;
      case 3: fill_(target, number_); break;
      case 4: relu_(target); break;
      default: mul_(target, 0.5); break;
    }
  }

  std::mt19937 random_;
  double number_;
  std::vector<Entry> pool_;
};

}  // namespace

std::vector<Tensor> run_random_program(std::uint32_t seed, const std::vector<Tensor>& writable,
                                       const Tensor& weight, double number) {
  return RandomProgram{seed, writable, weight, number}.run();
}

}  // namespace stepscope::test
