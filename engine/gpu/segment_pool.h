#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "engine/gpu/runtime.h"
#include "engine/memory/pool.h"

namespace stepscope::engine::gpu {

// A GPU's memory, or pinned host memory. Asking the driver is slow and freeing stalls the GPU, so
// it takes large segments, cuts pieces from them, and merges those that come back.
//
// A segment serves one stream. There a freed piece can be used again at once, because new work runs
// after the old. A piece that other streams have used waits until they have passed its end.
class SegmentPool final : public Pool {
 public:
  enum class Kind : std::uint8_t { device, pinned };

  SegmentPool(Kind kind, int device);

  bool take(Block& block) override;
  void give_back(Block& block) noexcept override;
  void release_cache() override;
  std::int64_t reserved_bytes() const override { return reserved_; }

 private:
  struct Piece {
    std::int64_t bytes;
    Queue queue;
    bool is_small;  // Small pieces keep to segments of their own, so they cannot pin large ones.
    bool starts_segment;
    bool is_free = false;
  };
  struct InFlight {
    std::byte* data;
    std::vector<std::unique_ptr<Event>> ends;
  };
  using Pieces = std::map<std::byte*, Piece>;
  // In this order, the first that is not below a request is the tightest fit on its stream.
  using Fit = std::tuple<CUstream_st*, bool, std::int64_t, std::byte*>;

  static Fit fit_of(Pieces::const_iterator piece);
  Pieces::iterator find_free(const Piece& wanted);
  Pieces::iterator add_segment(Piece wanted);
  void trim(Pieces::iterator piece, std::int64_t bytes);
  void set_free(std::byte* data);
  void collect_finished();
  void release_free_segments();

  Kind kind_;
  int device_;
  bool caches_;
  Pieces pieces_;
  std::set<Fit> free_;
  std::deque<InFlight> in_flight_;
  std::int64_t reserved_ = 0;
};

}  // namespace stepscope::engine::gpu
