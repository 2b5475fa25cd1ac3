#pragma once

#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {

// Host memory whose blocks are given by their lives.
class Blocks : public Analysis {
 protected:
  static constexpr std::int64_t never = -1;

  void block(std::int64_t bytes, std::int64_t made_ns, std::int64_t freed_ns,
             trace::MemoryEvent event = {}) {
    event.address = ++last_address_;
    event.bytes = bytes;
    event.time_ns = made_ns;
    if (made_ns != never) job.memory(event);
    event.time_ns = freed_ns;
    event.action = trace::MemoryAction::free;
    if (freed_ns != never) job.memory(event);
  }

  trace::SiteId site_at(std::string_view name, std::string_view file, std::uint32_t line) {
    return job.catalog.intern(trace::Site{.name = job.catalog.intern(name),
                                          .kind = trace::Kind::op,
                                          .file = job.catalog.intern(file),
                                          .line = line});
  }

 private:
  std::int64_t last_address_ = 0;
};

}  // namespace stepscope::analyzer
