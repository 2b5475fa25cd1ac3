// A rank's graph under one edit, cut down to the nodes at which it meets other ranks and ends its
// steps. It is small enough to keep for every rank, and all that the job's replay needs.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/replay/edit.h"
#include "analyzer/replay/graph.h"

namespace stepscope::analyzer {

struct Skeleton {
  // A moment comes at the latest of these: so long after a collective's end, or after time 0.
  struct Bound {
    static constexpr std::uint32_t origin = UINT32_MAX;

    std::uint32_t collective = origin;
    std::int64_t after_ns = 0;
  };
  using Moment = std::vector<Bound>;

  struct Exchange {
    Moment arrival;
    double keeps = 1;
  };
  struct Period {
    Moment begin;
    Moment end;
  };

  std::vector<Exchange> collectives;  // One for each of LinkedRank::collectives.
  std::vector<Period> periods;        // One for each of LinkedRank::periods.
  bool has_free_collectives = false;
};

Skeleton reduce(const LinkedRank& rank, const Graph& graph, const Edit& edit);

}  // namespace stepscope::analyzer
