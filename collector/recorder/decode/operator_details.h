#pragma once

#include <optional>
#include <string>

#include "collector/recorder/decode/site_map.h"
#include "collector/recorder/decode/tail_cache.h"
#include "collector/recorder/spool/bytes.h"
#include "trace/model/dialect.h"

namespace stepscope::recorder {

// "f32" for the probe's number of it. Empty if that is not known.
std::string dtype_name(std::uint32_t dtype);

// Decodes the tails of operator records.
class OperatorDetails {
 public:
  OperatorDetails(trace::Catalog& catalog, const SiteMap& sites)
      : catalog_{&catalog}, sites_{&sites} {}

  // Sets the span's sequence and arguments. Returns false if the tail is damaged.
  // `dialect`, unless null, gives the costs that are missing.
  bool describe(trace::Span& span, Bytes tail, trace::Dialect* dialect);
  void forget() { known_.clear(); }

 private:
  std::optional<trace::ArgumentsId> decode(const spool::OperatorDetail& detail, Bytes inputs);

  trace::Catalog* catalog_;
  const SiteMap* sites_;
  TailCache known_;
};

}  // namespace stepscope::recorder
