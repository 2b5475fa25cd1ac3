#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace stepscope::importers {

// As in "snapshot_rank3.pickle", "rank-3.sqlite" or "rank_3/memory.pickle".
std::optional<std::int64_t> rank_in_name(const std::filesystem::path& path);

}  // namespace stepscope::importers
