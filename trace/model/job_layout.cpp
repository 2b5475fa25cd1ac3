#include "trace/model/job_layout.h"

#include <algorithm>

#include "base/parse_number.h"
#include "base/text.h"

namespace stepscope::trace {
namespace {

constexpr const char* group_prefix = "group ";

JobLayout::Pipeline read_pipeline(std::string_view text) {
  const std::string_view counts = after(text, "\n").value_or("");
  const auto count = [](std::string_view digits) {
    return std::max(parse_number<std::int32_t>(digits).value_or(0), 0);
  };
  return {.schedule = std::string{before(text, "\n")},
          .stages = count(before(counts, "\n")),
          .micro_batches = count(after(counts, "\n").value_or(""))};
}

}  // namespace

const ProcessGroup* JobLayout::find_group(std::string_view name) const {
  const auto found = std::ranges::lower_bound(groups, name, {}, &ProcessGroup::name);
  return found != groups.end() && found->name == name ? &*found : nullptr;
}

JobLayout read_layout(const Catalog& catalog, std::span<const SourceId> sources) {
  JobLayout layout;
  for (const SourceId id : sources) {
    for (const auto& [key, text] : catalog.sources[id].metadata) {
      std::string_view name = key;
      if (take(name, group_prefix)) {
        layout.groups.push_back({.name = std::string{name},
                                 .description = std::string{after(text, "\n").value_or("")},
                                 .ranks = RankSet::parse(before(text, "\n")).value_or(RankSet{})});
      } else if (take(name, "wrapper ")) {
        if (const auto wrapper = from_name<Wrapper>(name)) layout.wrappers.emplace(*wrapper, text);
      } else if (name == "pipeline") {
        layout.pipeline = read_pipeline(text);
      }
    }
  }
  std::ranges::stable_sort(layout.groups, {}, &ProcessGroup::name);
  const auto repeated = std::ranges::unique(layout.groups, {}, &ProcessGroup::name);
  layout.groups.erase(repeated.begin(), repeated.end());
  return layout;
}

void note_group(Source& source, const ProcessGroup& group) {
  source.metadata[group_prefix + group.name] = group.ranks.text() + '\n' + group.description;
}

}  // namespace stepscope::trace
