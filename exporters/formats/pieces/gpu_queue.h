// Deals a rank's GPU events out to its pieces: each exactly once, and with its launch if it has
// one.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exporters/formats/pieces/detail_file.h"
#include "trace/model/catalog.h"

namespace stepscope::exporters {

class GpuQueue {
 public:
  GpuQueue(const trace::Catalog& catalog, const DetailFile& file,
           std::span<const trace::SourceId> sources);

  // What the spans have launched, and whatever else began in that time, in the model's order. To be
  // called for one piece after another.
  std::vector<trace::GpuEvent> take(std::span<const trace::Span> spans, const Interval& time,
                                    bool is_last);

 private:
  struct Waiting {
    Chunk<trace::GpuEvent> chunk;
    std::optional<std::vector<trace::GpuEvent>> left;  // Once it has been read.
  };
  struct OfSource {
    trace::SourceId id;
    std::vector<Waiting> chunks;  // By their first start.
  };

  const trace::Catalog& catalog_;
  const DetailFile& file_;
  std::vector<OfSource> sources_;
};

}  // namespace stepscope::exporters
