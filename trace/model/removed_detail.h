// A step whose detail went to the size limit looks like one that never had any, but its time holds
// what detail cost. So a source says if that is what its steps without detail are.
#pragma once

#include "trace/model/catalog.h"

namespace stepscope::trace {

constexpr const char* had_all_detail_key = "had_all_detail";

inline void note_had_all_detail(Source& source) { source.metadata[had_all_detail_key] = "true"; }

inline bool had_all_detail(const Source& source) {
  return source.metadata.contains(had_all_detail_key);
}

}  // namespace stepscope::trace
