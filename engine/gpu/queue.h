#pragma once

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's own name.

namespace stepscope::engine::gpu {

constexpr int max_devices = 64;

// Where work is queued: one stream of one GPU. A null stream is that GPU's default one.
struct Queue {
  int device = -1;  // Negative for the host, which has no streams.
  CUstream_st* stream = nullptr;

  bool is_on_gpu() const { return device >= 0; }
  bool operator==(const Queue&) const = default;
};

}  // namespace stepscope::engine::gpu
