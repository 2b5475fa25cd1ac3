// Keeps the latest collectives of one process, for the day that its job hangs.
//
// Calls are kept by channel: a group's collectives, or what goes one way between this rank and
// another in a group. A channel keeps those with the highest numbers. The records of one call come
// from several threads, and so in any order. That is why each tells all of its call, and why
// progress only ever grows.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "collector/recorder/decode/collective_details.h"
#include "collector/recorder/decode/site_map.h"
#include "trace/model/collective_log.h"

namespace stepscope::recorder {

class CollectiveLedger {
 public:
  // Returns false if the record is damaged.
  bool add(const spool::CollectiveRecord& record, Bytes tail, std::int64_t time_ns);

  trace::CollectiveLog log(const trace::Catalog& catalog, const SiteMap& sites) const;

 private:
  struct Call {
    spool::CollectiveDetail detail{};
    std::int64_t issued_ns = 0;
    trace::LoggedCollective::Progress progress{};
  };

  using Key = std::tuple<std::string, std::uint8_t, std::int32_t>;  // Group, direction and peer.
  using Channel = std::map<std::int64_t, Call>;                     // By number. Never empty.

  void drop_old_channels();

  std::map<Key, Channel, std::less<>> channels_;
};

}  // namespace stepscope::recorder
