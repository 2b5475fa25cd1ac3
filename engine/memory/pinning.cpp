#include <sys/mman.h>

#include "engine/memory/storage.h"

namespace stepscope::engine {

bool Storage::pin() {
  if (!pinned_ && mlock(data(), bytes()) == 0) pinned_ = true;
  return pinned_;
}

void Storage::unpin() const { munlock(data(), bytes()); }

}  // namespace stepscope::engine
