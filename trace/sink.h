#pragma once

#include "trace/catalog.h"
#include "trace/events.h"

namespace stepscope::trace {

struct EventCounts {
  std::size_t spans = 0;
  std::size_t gpu = 0;
  std::size_t memory = 0;
};

// Where the recorder and the importers put events: a file (Writer) or memory (ModelBuilder).
// Events may arrive in any order, except that memory events of equal time keep theirs.
class Sink {
 public:
  virtual ~Sink() = default;

  Catalog& catalog() { return catalog_; }

  // A hint that about so many events of a new source will follow.
  virtual void expect(SourceId /*source*/, const EventCounts& /*counts*/) {}

  virtual void add(const Span& span) = 0;
  virtual void add(const GpuEvent& event) = 0;
  virtual void add(const MemoryEvent& event) = 0;
  virtual void add(const CounterSample& sample) = 0;
  virtual void add(const Step& step) = 0;
  virtual void add(const Compile& compile) = 0;

  // Takes back a step and all later ones of its source, so that they can be added anew.
  virtual void withdraw_steps(const Step& first) = 0;

 private:
  Catalog catalog_;
};

}  // namespace stepscope::trace
