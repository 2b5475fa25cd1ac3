// What a collective's name and labels tell, as NCCL, Gloo, PyTorch and the engine write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/model/catalog.h"

namespace stepscope::inline dialects {

struct CollectiveTraits {
  bool is_pair = false;       // A send or a receive.
  bool has_root = false;      // As a broadcast.
  bool has_one_size = false;  // To a gather or an all-to-all, each rank may bring another amount.
  bool moves_shards = false;  // An all-gather or a reduce-scatter.
};

CollectiveTraits classify_collective(std::string_view name);

// The rows that may say something of a collective. Any of them may be none.
struct CollectiveRows {
  trace::SiteId site{};  // Of the range that names it, or else of its kernel.
  trace::ArgumentsId of_range{};
  trace::ArgumentsId of_operator{};
  trace::ArgumentsId of_kernel{};

  auto operator<=>(const CollectiveRows&) const = default;
};

// Whatever the rows do not tell is empty.
struct CollectiveLabels {
  std::string name;
  std::string group;
  std::string description;  // Of the group.
  std::string members;
  std::optional<std::int64_t> group_size;
  std::string route;  // "0->1", for a send or a receive.
  std::optional<std::int64_t> bytes;
  std::optional<std::int64_t> sequence;
  bool is_numbered = false;  // The sequence of its span counts collectives.
};

CollectiveLabels read_collective(const trace::Catalog& catalog, const CollectiveRows& rows,
                                 std::int64_t rank);

// Whether the sequence number of a collective's range counts collectives. PyTorch's is autograd's.
constexpr bool numbers_collective_ranges(trace::Framework framework) {
  return framework != trace::Framework::pytorch;
}

}  // namespace stepscope::inline dialects
