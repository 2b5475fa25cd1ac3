// The edit of a fix after which some collectives are shorter, or are no longer made.
#pragma once

#include <vector>

#include "analyzer/evidence/traffic/transfers.h"
#include "analyzer/replay/edit.h"

namespace stepscope::analyzer {

class TransferEdit {
 public:
  explicit TransferEdit(const LinkedRank& rank) : rank_{&rank} {}

  // With the call that asks for it.
  void drop(const Transfer& transfer);
  void shorten(const Transfer& transfer, double keeps);
  // For the work around a collective. Spans must not overlap, but for the calls of dropped ones.
  void scale(SpanIndex span, double keeps);

  // Of the steps after warm-up. A rough figure, to choose between fixes before any replay.
  std::int64_t gain_ns() const { return gain_ns_; }
  Edit finish() &&;

 private:
  void add_handovers();
  void add_freed_cores();

  const LinkedRank* rank_;
  Edit edit_;
  std::vector<std::pair<std::size_t, SpanIndex>> issuers_;  // Of the dropped ones, by collective.
  std::int64_t gain_ns_ = 0;
};

}  // namespace stepscope::analyzer
