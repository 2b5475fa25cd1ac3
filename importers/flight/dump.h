// What a flight record says, whichever version of PyTorch wrote it and in whichever form.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "importers/pickle/document.h"
#include "trace/model/collective_log.h"

namespace stepscope::importers::flight {

using trace::absent;

// Its texts point into the document.
struct Entry {
  std::int64_t id = absent;  // It counts all that the process has recorded.
  std::string_view group;
  std::string_view backend;           // "nccl"
  std::string_view name;              // "all_reduce", "send"
  std::string_view route;             // "0->1" or "1<-0", numbered within the group.
  std::int64_t collectives = absent;  // How many the group has had, with this one.
  std::int64_t pairs = absent;        // The same for its sends and receives, or their batches.
  std::int64_t created_ns = 0;
  std::int64_t completed_ns = 0;  // When that was noticed, or 0.
  trace::LoggedCollective::Progress progress{};
  std::optional<bool> is_retired;
  bool is_p2p = false;
  pickle::Value fields{};
};

struct Group {
  struct Status {
    std::int64_t enqueued = absent;
    std::int64_t completed = absent;
  };

  std::string description;
  std::vector<std::int64_t> ranks;  // By their number in the group. Empty if they are not known.
  std::optional<Status> status;     // Of its latest call, which may be a collective or a pair.
};

struct Dump {
  std::map<std::string, Group, std::less<>> groups;
  std::vector<Entry> entries;  // The oldest first.
};

// Reading a pickle gives up on a long stretch in which no dict has one of these.
std::vector<pickle::Value> record_keys(pickle::Document& document);
bool is_dump(pickle::Document& document, pickle::Value root);
Dump read_dump(pickle::Document& document, pickle::Value root);

// Few entries are kept, so these two are read only when asked for.
std::string inputs_of(pickle::Document& document, const Entry& entry);
std::string stack_of(pickle::Document& document, const Entry& entry);

}  // namespace stepscope::importers::flight
