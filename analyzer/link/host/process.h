#pragma once

#include <algorithm>

#include "analyzer/link/linked_rank.h"
#include "trace/model/process_facts.h"

namespace stepscope::analyzer {

// Of the process that runs the loop, and not of its launcher or its loader's workers.
inline trace::ProcessFacts loop_process(const LinkedRank& rank) {
  const auto& sources = rank.catalog.sources;
  if (!rank.events.steps.empty())
    return trace::read_process_facts(sources[rank.events.steps.back().source]);
  for (std::size_t at = 0; at < rank.loop_threads.size(); ++at) {
    const trace::SourceId source = rank.catalog.threads[static_cast<trace::ThreadId>(at)].source;
    if (rank.loop_threads[at] && std::ranges::count(rank.events.sources, source) > 0)
      return trace::read_process_facts(sources[source]);
  }
  return {};
}

}  // namespace stepscope::analyzer
