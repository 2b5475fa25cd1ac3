// The ranges and operators that a wrapper adds to a model's own.
#pragma once

#include <array>
#include <string_view>
#include <utility>

namespace stepscope::inline dialects::pytorch {

// What stands for the module of that work, in parentheses. Empty for any other name.
constexpr std::string_view owner_of_hook(std::string_view name) {
  constexpr std::string_view fsdp = "(FSDP's hooks)";
  constexpr std::string_view ddp = "(DDP's hooks)";
  constexpr std::string_view redistribution = "(redistribution)";
  // A wrapper's "forward" is missing here, since the whole model runs inside it.
  constexpr auto by_prefix = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"FSDP::", fsdp},
      {"FullyShardedDataParallel._", fsdp},
      {"FullyShardedDataParallel.rate_limiter", fsdp},
      {"DistributedDataParallel._", ddp},
      {"torch::distributed::reducer::", ddp},
      {"torch.distributed.ddp.reducer::", ddp},
      {"_c10d_functional::", redistribution},
  });
  for (const auto& [prefix, owner] : by_prefix) {
    if (name.starts_with(prefix)) return owner;
  }
  return name == "Redistribute" || name == "NestedRedistribute" ? redistribution : "";
}

}  // namespace stepscope::inline dialects::pytorch
