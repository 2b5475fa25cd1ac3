#pragma once

#include <vector>

#include "collector/probe/spool/records.h"
#include "collector/recorder/bytes.h"
#include "trace/dialect.h"

namespace stepscope::recorder {

// Translates the sites of one process into those of the trace.
class SiteMap {
 public:
  explicit SiteMap(trace::Catalog& catalog) : catalog_{&catalog} {}

  // Returns false if the record is damaged. `dialect`, unless null, gives the roles that are
  // missing.
  bool define(const spool::SiteRecord& record, Bytes text, const trace::Dialect* dialect);

  // Site 0 is none. A site whose name never arrived is "(unnamed)".
  trace::SiteId id(stepscope_site site) const;
  trace::TextId name(stepscope_site site) const { return (*catalog_)[id(site)].name; }

 private:
  trace::Catalog* catalog_;
  std::vector<trace::SiteId> ids_;
};

}  // namespace stepscope::recorder
