#include "importers/snapshot/contents.h"

#include <unordered_set>

#include "importers/byte_budget.h"
#include "importers/snapshot/limits.h"

namespace stepscope::importers::snapshot {
namespace {

using pickle::Type;
using pickle::Value;
using trace::absent;

constexpr auto actions = std::to_array<std::pair<std::string_view, Action>>({
    {"alloc", Action::allocate},
    {"free_requested", Action::request_free},
    {"free_completed", Action::complete_free},
    {"free", Action::complete_free},
    {"segment_alloc", Action::reserve},
    {"segment_map", Action::reserve},
    {"segment_free", Action::release},
    {"segment_unmap", Action::release},
    {"oom", Action::out_of_memory},
});

Action action_named(std::string_view name) {
  for (const auto& [word, action] : actions) {
    if (word == name) return action;
  }
  return Action::none;
}

struct Keys {
  pickle::Document& document;
  Value action = document.add_text("action");
  Value addr = document.add_text("addr");
  Value address = document.add_text("address");
  Value blocks = document.add_text("blocks");
  Value category = document.add_text("category");
  Value device = document.add_text("device");
  Value device_traces = document.add_text("device_traces");
  Value external_annotations = document.add_text("external_annotations");
  Value frames = document.add_text("frames");
  Value history = document.add_text("history");
  Value name = document.add_text("name");
  Value real_size = document.add_text("real_size");
  Value requested_size = document.add_text("requested_size");
  Value segments = document.add_text("segments");
  Value size = document.add_text("size");
  Value stage = document.add_text("stage");
  Value state = document.add_text("state");
  Value time_us = document.add_text("time_us");
  Value total_size = document.add_text("total_size");
};

// torch.cuda.memory_snapshot() gives the segments alone.
Value segments_in(const Keys& keys, Value root) {
  return type_of(root) == Type::list ? root : keys.document.find(root, keys.segments);
}

class ContentsReader {
 public:
  ContentsReader(pickle::Document& document, trace::Catalog& catalog)
      : document_{document}, catalog_{catalog}, keys_{document}, stacks_{document, catalog} {}

  Contents read(Value root) && {
    const Value segments = segments_in(keys_, root);
    for (const Value segment : document_.items(segments)) read_segment(segment);
    contents_.are_segments_whole = type_of(segments) == Type::list &&
                                   !document_.is_partial(segments) &&
                                   contents_.unreadable_records == 0;
    std::int64_t device = 0;
    for (const Value history : document_.items(document_.find(root, keys_.device_traces)))
      read_history(device++, history);
    for (const Value each : document_.items(document_.find(root, keys_.external_annotations)))
      read_annotation(each);
    return std::move(contents_);
  }

 private:
  std::optional<std::int64_t> integer(Value record, Value key) const {
    return document_.integer(document_.find(record, key));
  }

  std::string_view text(Value record, Value key) const {
    return document_.text(document_.find(record, key));
  }

  std::int64_t time_of(Value record) const {
    constexpr std::int64_t most_us = std::int64_t{1} << 52;
    const std::int64_t us = integer(record, keys_.time_us).value_or(absent);
    return us > 0 && us < most_us && trace::is_usable_time(us * 1000) ? us * 1000 : absent;
  }

  void skip(Value record) { contents_.unreadable_records += !document_.is_partial(record); }

  // A list that is read wherever it is shared could make a small file endless.
  bool is_first_use(Value list) {
    return document_.items(list).empty() || used_.insert(list).second;
  }

  void read_segment(Value segment) {
    const std::int64_t device = integer(segment, keys_.device).value_or(0);
    const std::int64_t bytes = integer(segment, keys_.total_size).value_or(absent);
    const Value blocks = document_.find(segment, keys_.blocks);
    if (device < 0 || device >= max_devices || !is_first_use(blocks) || !budget_.admit(bytes)) {
      skip(segment);
      return;
    }
    DeviceState& state = contents_.devices[device];
    state.reserved_bytes = state.reserved_bytes.value_or(0) + bytes;
    // Older blocks tell no address, but lie end to end.
    auto address = static_cast<std::uint64_t>(integer(segment, keys_.address).value_or(0));
    for (const Value block : document_.items(blocks)) {
      read_block(block, static_cast<std::int64_t>(address), state);
      address += static_cast<std::uint64_t>(integer(block, keys_.size).value_or(0));
    }
  }

  void read_block(Value block, std::int64_t address, DeviceState& state) {
    const std::string_view use = text(block, keys_.state);
    if (use == "inactive" || document_.is_partial(block)) return;
    // Until PyTorch 2.1, the request and its frames were in a list of their own.
    const auto history = document_.items(document_.find(block, keys_.history));
    const Value request = history.empty() ? block : history.front();
    std::int64_t bytes = integer(block, keys_.requested_size).value_or(0);
    if (bytes == 0) bytes = integer(request, keys_.real_size).value_or(0);
    if (bytes == 0) bytes = integer(block, keys_.size).value_or(absent);
    if (!use.starts_with("active") || !budget_.admit(bytes)) {
      skip(block);
      return;
    }
    state.live_blocks.push_back({.address = integer(block, keys_.address).value_or(address),
                                 .bytes = bytes,
                                 .stack = stacks_.of(document_.find(request, keys_.frames))});
  }

  void read_history(std::int64_t device, Value history) {
    if (document_.items(history).empty()) return;
    if (device >= max_devices || !is_first_use(history)) {
      skip(history);
      return;
    }
    DeviceState& state = contents_.devices[device];
    state.is_history_whole = !document_.is_partial(history);
    for (const Value record : document_.items(history)) {
      if (!document_.is_partial(record)) read_entry(record, state);
    }
  }

  void read_entry(Value record, DeviceState& state) {
    const std::string_view name = text(record, keys_.action);
    const Action action = action_named(name);
    if (action == Action::none && !name.empty()) return;
    const std::optional<std::int64_t> address = integer(record, keys_.addr);
    const std::int64_t bytes = integer(record, keys_.size).value_or(absent);
    if (name.empty() || (!address && action < Action::reserve) || !budget_.admit(bytes)) {
      skip(record);
      return;
    }
    state.history.push_back(
        {.time_ns = time_of(record),
         .address = address.value_or(absent),
         .bytes = bytes,
         .stack = stacks_.of(document_.find(record, keys_.frames)),
         .action = action,
         .category = trace::from_name<trace::Category>(text(record, keys_.category))
                         .value_or(trace::Category::unknown)});
  }

  void read_annotation(Value record) {
    const std::string_view stage = text(record, keys_.stage);
    const std::int64_t time_ns = time_of(record);
    if (time_ns == absent || (stage != "START" && stage != "END") || document_.is_partial(record)) {
      skip(record);
      return;
    }
    contents_.annotations.push_back(
        {.time_ns = time_ns,
         .name = catalog_.intern(text(record, keys_.name).substr(0, max_name_bytes)),
         .is_start = stage == "START"});
  }

  const pickle::Document& document_;
  trace::Catalog& catalog_;
  Keys keys_;
  Stacks stacks_;
  ByteBudget budget_;
  std::unordered_set<Value> used_;
  Contents contents_;
};

}  // namespace

std::array<Value, 4> record_keys(pickle::Document& document) {
  const Keys keys{document};
  return {keys.action, keys.state, keys.total_size, keys.stage};
}

bool is_snapshot(pickle::Document& document, Value root) {
  const Keys keys{document};
  const Value segments = segments_in(keys, root);
  const auto all = document.items(segments);
  return type_of(document.find(root, keys.device_traces)) == Type::list ||
         (!all.empty() && document.find(all.front(), keys.total_size) != Value::none);
}

Contents read_contents(pickle::Document& document, Value root, trace::Catalog& catalog) {
  return ContentsReader{document, catalog}.read(root);
}

}  // namespace stepscope::importers::snapshot
