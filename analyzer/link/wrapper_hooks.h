// The work that FSDP, DDP and DTensor add around a model's own. It runs in the hooks of a module,
// or inside whichever operator first needs its result, and is the time of neither.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "analyzer/link/indices.h"
#include "trace/model/catalog.h"

namespace stepscope::analyzer {

class LinkedRank;

class WrapperHooks {
 public:
  explicit WrapperHooks(const LinkedRank& rank);

  // Whether the path is one that `owner_of` gives, and so names no real module.
  static bool is_owner(std::string_view path) { return path.starts_with('('); }

  bool are_any() const { return !owners_.empty(); }
  // "(FSDP's hooks)", for a span that is a hook by its own name. Empty for any other.
  std::string_view owner_of(const trace::Span& span) const {
    return owners_.empty() ? "" : owners_[static_cast<std::size_t>(span.site)];
  }
  // The span's duration, less that of the hooks inside it.
  std::int64_t own_ns(SpanIndex span) const;

 private:
  const LinkedRank& rank_;
  std::vector<std::string_view> owners_;  // By site. Empty if none is a hook.
};

}  // namespace stepscope::analyzer
