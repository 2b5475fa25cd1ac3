// A recording that is drained only when a test says so, which makes losses repeatable.
#pragma once

#include <optional>
#include <stepscope/probe.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "collector/recorder/decode/process_recorder.h"
#include "trace/model/model.h"

namespace stepscope::testing {

// The first recording of a process sizes its spool, so every test asks for the same.
constexpr std::size_t spool_bytes = std::size_t{4} << 20;

struct Recorded {
  explicit Recorded(trace::Model loaded);

  const trace::Source& source() const { return model.catalog.sources[trace::SourceId{}]; }
  std::string_view text(trace::TextId id) const { return model.catalog[id]; }
  std::vector<trace::Span> spans(std::string_view name) const;
  // The one span of that name. Throws if there is not exactly one.
  trace::Span span(std::string_view name) const;
  std::int64_t health(trace::HealthCode code) const;

  trace::Model model;
  trace::RankEvents events;
};

class ManualRecording {
 public:
  explicit ManualRecording(const spool::Plan* plan = nullptr);
  ~ManualRecording();

  const spool::View& spool() const { return attachment_.view; }
  void drain() {
    recorder_->drain();
    recorder_->release();
  }
  trace::CollectiveLog collective_log() {
    drain();
    return recorder_->collective_log();
  }
  // Writes spans named "filler" until one is dropped. Returns how many, that one included.
  std::int64_t fill_spool() const;
  Recorded finish();

 private:
  spool::Attachment attachment_;
  trace::ModelBuilder builder_;
  std::optional<recorder::ProcessRecorder> recorder_;
};

// An operator's span, to the end of the block.
class Operator {
 public:
  explicit Operator(std::string_view name, stepscope_role role = STEPSCOPE_ROLE_NONE);
  explicit Operator(const stepscope_operator& description)
      : origin{stepscope_begin_operator(&description)} {}
  ~Operator() { stepscope_end(); }

  stepscope_origin origin;
};

inline void run_span(std::string_view name) { const Scope scope{name}; }

inline void run_operator(std::string_view name, stepscope_role role = STEPSCOPE_ROLE_NONE) {
  const Operator scope{name, role};
}

inline const void* address(std::uintptr_t number) {
  static const char blocks[64]{};
  return &blocks[number];
}

}  // namespace stepscope::testing
