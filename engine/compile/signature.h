// The guards on a call's arguments and on the thread's state.
#pragma once

#include <stepscope/probe.h>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/precision.hpp>

#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace stepscope::engine {

// A guard that failed, in words.
struct Mismatch {
  stepscope_guard_kind kind = STEPSCOPE_GUARD_OTHER;
  std::string guard;
  std::string old_value;
  std::string new_value;
};

// The dimensions of one tensor whose sizes are not guarded.
using DynamicDims = std::bitset<Shape::max_rank>;

// All that operators look at in a tensor, but for its values.
struct TensorGuard {
  TensorGuard() = default;
  explicit TensorGuard(const Tensor& tensor);

  // Each comparison says why it failed only if it is given somewhere to, since words are slow.
  bool accepts(const TensorGuard& now, DynamicDims dynamic, Mismatch* why) const;

  DType dtype = DType::f32;
  Device device;
  Shape shape;
  Shape strides;
  bool requires_grad = false;
};

class Signature {
 public:
  // `names` may be shorter than the arguments, and must outlive this.
  Signature(std::span<const Operand> arguments, std::span<const std::string> names);

  // `dynamic` has an entry for each argument, or is empty.
  bool accepts(const Signature& now, std::span<const DynamicDims> dynamic = {},
               Mismatch* why = nullptr) const;
  // Adds the dimensions whose sizes differ between the two.
  void mark_changed_dims(const Signature& other, std::vector<DynamicDims>& dims) const;

 private:
  enum class Kind : std::uint8_t { number, undefined, tensor };
  enum class Sharing : std::uint8_t { nothing, memory, history, handle };

  // The most that an argument shares with an earlier one, and the first that it shares that with.
  struct Alias {
    Sharing sharing = Sharing::nothing;
    std::size_t with = 0;
    bool operator==(const Alias&) const = default;
  };

  struct Argument {
    Kind kind = Kind::number;
    Scalar number{};
    TensorGuard tensor{};
    Alias alias{};
  };

  static Alias alias_of(const Tensor& tensor, std::span<const Operand> earlier);
  bool accepts(const Argument& old, const Argument& now, DynamicDims dynamic, Mismatch* why) const;
  std::string name_of(std::size_t argument) const;
  std::string describe(Alias alias) const;

  std::span<const std::string> names_;
  std::vector<Argument> arguments_;
  bool grad_enabled_;
  DType autocast_;
  MatmulPrecision precision_;
};

}  // namespace stepscope::engine
