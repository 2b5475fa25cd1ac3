// Decodes what a spool says of a collective, in the label of its span and in the log's records.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "collector/probe/spool/collective_records.h"
#include "collector/recorder/spool/bytes.h"
#include "trace/model/catalog.h"
#include "trace/model/collective_log.h"

namespace stepscope::recorder {

struct CollectiveDetails : spool::CollectiveDetail {
  // Nothing if the tail is damaged.
  static std::optional<CollectiveDetails> read(Bytes tail);

  // The same for all calls of one kind, since a span has its number as its sequence.
  trace::Arguments arguments(std::string_view name, trace::Catalog& catalog) const;
  // "f32[1024]"
  std::string inputs() const;

  std::string_view group;
};

}  // namespace stepscope::recorder
