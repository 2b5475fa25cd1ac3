#include "dialects/parallelism.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>

#include "base/text.h"
#include "dialects/collectives.h"
#include "dialects/gpu/kernel_names.h"

namespace stepscope::inline dialects {
namespace {

constexpr auto axes_by_word = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"data", "data"},
    {"dp", "data"},
    {"ddp", "data"},
    {"fsdp", "data"},
    {"shard", "data"},
    {"replicate", "data"},
    {"tensor", "tensor"},
    {"tp", "tensor"},
    {"pipeline", "pipeline"},
    {"pipe", "pipeline"},
    {"pp", "pipeline"},
    {"expert", "expert"},
    {"ep", "expert"},
    {"context", "context"},
    {"cp", "context"},
});

}  // namespace

GroupMeaning classify_group(std::string_view description) {
  const std::string lower = lower_case(description);
  // "DATA_PARALLEL_GROUP_WITH_CP" is where Megatron reduces its gradients.
  std::set<std::string_view> words;
  for (std::string_view rest = before(lower, "_with_"); !rest.empty();
       rest = after(rest, "_").value_or(""))
    words.insert(before(rest, "_"));

  std::set<std::string_view> axes;
  for (const auto& [word, axis] : axes_by_word) {
    if (words.contains(word)) axes.insert(axis);
  }
  const bool is_sharded = words.contains("shard") || words.contains("fsdp");
  // FSDP shards over the ranks of its own dimension and of the context's together.
  if (is_sharded) return {.axis = "data", .is_sharded = true};
  if (axes.size() == 1) return {.axis = *axes.begin()};
  return {.is_auxiliary = !axes.empty() || words.contains("embedding") ||
                          words.contains("optimizer") || lower == "model_parallel_group"};
}

Traffic traffic_of(std::string_view collective) {
  std::string name = lower_case(collective);
  std::erase(name, '_');
  if (contains(name, "allreduce")) return Traffic::all_reduce;
  if (contains(name, "allgather")) return Traffic::all_gather;
  if (contains(name, "reducescatter")) return Traffic::reduce_scatter;
  if (contains(name, "alltoall") || exchanges_tokens(collective)) return Traffic::all_to_all;
  const CollectiveTraits traits = classify_collective(collective);
  return traits.is_pair || (traits.has_root && traits.has_one_size) ? Traffic::one_way
                                                                    : Traffic::other;
}

std::optional<double> bus_bytes(Traffic traffic, std::int64_t input_bytes, std::int64_t ranks) {
  const auto bytes = static_cast<double>(input_bytes);
  if (traffic == Traffic::one_way) return bytes;
  if (ranks < 2) return std::nullopt;
  const auto others = static_cast<double>(ranks - 1);
  switch (traffic) {
    case Traffic::all_reduce: return 2 * bytes * others / (others + 1);
    case Traffic::all_gather: return bytes * others;
    case Traffic::reduce_scatter:
    case Traffic::all_to_all: return bytes * others / (others + 1);
    default: return std::nullopt;
  }
}

}  // namespace stepscope::inline dialects
