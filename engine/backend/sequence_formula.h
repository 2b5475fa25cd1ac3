// The value of a Sequence at a position, written once for all back ends.
#pragma once

#include <cstdint>

#include "engine/backend/arguments.h"
#include "engine/backend/host_device.h"
#include "engine/backend/random_bits.h"

namespace stepscope::engine {

class SequenceFormula {
 public:
  SequenceFormula(const Sequence& sequence, DType output)
      : sequence_{sequence}, digits_{digits_of(output)} {
    if (!is_exact()) return;
    start_ = sequence.start.integer();
    scale_ = sequence.scale.integer();
  }

  // Whether the values are integer_at, and not real_at.
  bool is_exact() const {
    return !is_floating(sequence_.start.dtype()) && !is_floating(sequence_.scale.dtype()) &&
           (sequence_.term == Term::position || sequence_.term == Term::integer);
  }

  STEPSCOPE_HOST_DEVICE std::int64_t integer_at(std::int64_t element) const {
    std::uint64_t term = sequence_.first_position + element;
    if (sequence_.term == Term::integer) term = random_bits(sequence_.seed, term) % sequence_.bound;
    return static_cast<std::int64_t>(start_ + scale_ * term);
  }

  STEPSCOPE_HOST_DEVICE float real_at(std::int64_t element) const {
    const double term = real_term(sequence_.first_position + element);
    return static_cast<float>(sequence_.start.real() + sequence_.scale.real() * term);
  }

 private:
  using Term = Sequence::Term;

  static int digits_of(DType dtype) {
    if (dtype == DType::bf16) return 8;
    return dtype == DType::f16 ? 11 : 24;
  }

  STEPSCOPE_HOST_DEVICE double real_term(std::uint64_t position) const {
    const std::uint64_t bits = random_bits(sequence_.seed, position);
    if (sequence_.term == Term::uniform) return uniform_from(bits, digits_);
    return sequence_.term == Term::normal ? normal_from(bits) : static_cast<double>(position);
  }

  Sequence sequence_;
  int digits_;
  std::uint64_t start_ = 0;
  std::uint64_t scale_ = 0;
};

}  // namespace stepscope::engine
