// What is known to help where one operator is slow.
#pragma once

#include <string_view>

#include "dialects/work_kinds.h"

namespace stepscope::analyzer {

struct Cure {
  std::string_view fix;
  double keeps = 0.5;  // The share of its time that the operator then takes, by a guess.
};

constexpr Cure no_known_cure{
    "Find another way to write it: its inputs' layout or type may keep it from a fast kernel."};

constexpr Cure allow_nondeterminism{
    "Deterministic algorithms make it serial. Turn them off where runs need not repeat bit for "
    "bit.",
    0.2};

constexpr Cure widen_on_cpu{
    "This CPU has no fast arithmetic for that type. Run the operator in float32.", 0.1};

constexpr Cure cure_for(SlowWork work) {
  switch (work) {
    case SlowWork::index_backward:
      return {
          "The backward pass of table[indices] adds up repeated indices one after another. Use "
          "F.embedding(indices, table) or torch.index_select.",
          0.1};
    case SlowWork::embedding_backward:
      return {
          "It writes a gradient for the whole table. Create the embedding with sparse=True, and "
          "update it with an optimizer for sparse gradients, such as SparseAdam.",
          0.2};
    case SlowWork::scatter:
      return {
          "Additions to the same row wait for each other. Sort the indices once, and use "
          "torch.segment_reduce or a sparse matmul."};
    case SlowWork::sort:
      return {
          "Use torch.topk if only the first few are needed, or else sort once outside the loop.",
          0.1};
    case SlowWork::selection:
      return {
          "Keep the tensor's shape: use torch.where or multiply by the mask, and do not select "
          "with it.",
          0.2};
    case SlowWork::scan:
      return {"Scan along the last dimension of a contiguous tensor, with many rows at once."};
    case SlowWork::depthwise_convolution:
      return {
          "Depthwise convolutions have their fast kernels in 16 bits and "
          "memory_format=torch.channels_last. Use both."};
    case SlowWork::resampling_backward:
      return {R"(Its additions collide. Upsample with mode="nearest" or nn.PixelShuffle.)", 0.3};
    case SlowWork::factorization:
      return {
          "Factorize every few steps only, or use torch.linalg.solve or a few iterations of "
          "matmuls instead."};
    case SlowWork::distances:
      return {R"(Use the Euclidean distance with compute_mode="use_mm_for_euclid_dist".)", 0.2};
    case SlowWork::concatenation:
      return {
          "Collect the parts in a list and concatenate once, or write into a tensor that is "
          "allocated ahead."};
    case SlowWork::none: break;
  }
  return no_known_cure;
}

}  // namespace stepscope::analyzer
