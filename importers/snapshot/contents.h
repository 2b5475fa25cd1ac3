// What a snapshot holds, whichever version of PyTorch wrote it.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "importers/snapshot/stacks.h"

namespace stepscope::importers::snapshot {

enum class Action : std::uint8_t {
  allocate,
  request_free,
  complete_free,  // Later than the request, if another stream still used the block.
  reserve,
  release,
  out_of_memory,
  none,
};

struct Entry {
  std::int64_t time_ns = trace::absent;  // Unix time, until set_clock().
  std::int64_t address = 0;
  std::int64_t bytes = 0;  // As requested.
  Stack stack;
  Action action = Action::allocate;
  trace::Category category = trace::Category::unknown;  // If the file tells one.
};

struct DeviceState {
  std::deque<Entry> history;
  bool is_history_whole = true;
  // When the snapshot was taken.
  std::vector<Entry> live_blocks;
  std::optional<std::int64_t> reserved_bytes;
};

struct Annotation {
  std::int64_t time_ns = 0;
  trace::TextId name{};
  bool is_start = false;
};

struct Contents {
  std::map<std::int64_t, DeviceState> devices;
  std::vector<Annotation> annotations;
  bool are_segments_whole = false;
  std::int64_t unreadable_records = 0;
};

// The keys by which the pickle reader knows a snapshot's records.
std::array<pickle::Value, 4> record_keys(pickle::Document& document);

bool is_snapshot(pickle::Document& document, pickle::Value root);

Contents read_contents(pickle::Document& document, pickle::Value root, trace::Catalog& catalog);

}  // namespace stepscope::importers::snapshot
