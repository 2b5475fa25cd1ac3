// What the name of an operator, a function or a range says of the memory that is made in it.
#pragma once

#include <cstdint>
#include <string_view>

namespace stepscope::inline dialects::pytorch {

enum class Trait : std::uint8_t {
  loss,  // Over classes, such as a cross entropy.
  softmax,
  exponential,
  addition,
  product,  // A matmul or a convolution, or an operator that only chooses one.
  fused_attention,
  layer_norm,
  embedding,
  dropout,
  pooling,
  cast,
  copy,
  table_lookup,  // An embedding, or a bag of them.
  recurrent,
  foreach,
  // Of ranges.
  replicated_model,  // DDP's forward pass.
  sharded_model,
  gathers_weights,
  adam,         // An update that keeps two moments of each weight.
  small_state,  // One whose state is sharded or quantized.
};

class Traits {
 public:
  bool has(auto... any) const { return (bits_ & (bit(any) | ...)) != 0; }
  void add(Trait trait) { bits_ |= bit(trait); }
  void add(Traits more) { bits_ |= more.bits_; }

 private:
  static std::uint32_t bit(Trait trait) { return 1U << static_cast<unsigned>(trait); }

  std::uint32_t bits_ = 0;
};

Traits traits_of(std::string_view name);

}  // namespace stepscope::inline dialects::pytorch
