#include "importers/chrome/arguments.h"

#include <algorithm>
#include <array>

#include "dialects/arguments.h"
#include "dialects/pytorch/names.h"
#include "dialects/pytorch/stacks.h"
#include "importers/chrome/own_export.h"

namespace stepscope::importers::chrome {
namespace {

using trace::absent;

constexpr std::size_t max_known_bytes = std::size_t{32} << 20;

// Counters of the profiler's own, and what follows from an event's time and place.
constexpr auto redundant_keys = std::to_array<std::string_view>(
    {"Ev Idx", "Profiler Event Index", "Record function id", "Python id", "Python parent id",
     "Python thread", "Python module id", "external ts", "memory bandwidth (GB/s)", "queued", "src",
     "dst", "Trace iteration", "appended", "submitted", "kernel_id", "memory opration id"});

// The names under which tracers give an event its process's command line or environment.
constexpr auto private_keys = std::to_array<std::string_view>(
    {"argv", "cmd", "cmdline", "command", "command_line", "env", "environ", "environment"});

std::int64_t id_in(json::Value value) { return std::max(value.integer().value_or(absent), absent); }

// Returns false if the argument is not a link.
bool read_link(const json::Member& argument, Links& links) {
  const auto& [key, value] = argument;
  if (key == "External id" || key == "external id") {
    if (id_in(value) > 0) links.operator_id = id_in(value);
  } else if (key == "correlation") {
    if (id_in(value) > 0) links.correlation = id_in(value);
  } else if (key == "Sequence number") {
    links.sequence = id_in(value);
  } else if (key == "Fwd thread id") {
    links.has_forward_thread = id_in(value) > 0;
  } else if (key == "wait_on_cuda_event_record_corr_id") {
    links.waits_for = id_in(value);
  } else {
    // A host call's stream is worth keeping, so these two stay among the arguments.
    if (key == "device") links.device = id_in(value);
    if (key == "stream" || key == "on stream") links.stream = id_in(value);
    return false;
  }
  return true;
}

// Also takes what differs from one event to the next and links nothing that we read.
bool read_xla_link(const json::Member& argument, Links& links) {
  constexpr auto counters = std::to_array<std::string_view>(
      {"scope_range_id", "run_id", "group_id", "device_offset_ps", "device_duration_ps"});
  if (argument.key != "correlation_id")
    return std::ranges::find(counters, argument.key) != counters.end();
  if (id_in(argument.value) > 0) links.correlation = id_in(argument.value);
  return true;
}

// Some versions write a list as a string that holds Python's repr of it.
std::string as_json_list(json::Value value) {
  if (!value.is_string()) return value.compact();
  std::string text = value.text();
  std::ranges::replace(text, '\'', '"');
  return json::Value{text}.compact();
}

std::string dtypes_of(json::Value types) {
  const std::string list = as_json_list(types);
  std::string dtypes = "[";
  for (const json::Value type : json::Value{list}.elements()) {
    if (dtypes.size() > 1) dtypes += ',';
    dtypes += json::quote(pytorch::dtype_name(type.text()));
  }
  return dtypes + ']';
}

}  // namespace

ArgumentReader::Result ArgumentReader::read(const Event& event, Writer writer) {
  Result result;
  shared_.clear();
  shared_text_.clear();
  for (const json::Member& argument : event.arguments) {
    if (read_link(argument, result.links)) continue;
    if (writer == Writer::xla && read_xla_link(argument, result.links)) continue;
    if (std::ranges::find(redundant_keys, argument.key) != redundant_keys.end()) continue;
    shared_.push_back(argument);
    shared_text_.append(argument.key).append(1, '"').append(argument.value.raw()).append(1, '\0');
  }
  if (shared_.empty()) return result;

  auto known = known_.find(shared_text_);
  if (known == known_.end()) {
    known_bytes_ += shared_text_.size();
    if (known_bytes_ > max_known_bytes) {
      known_.clear();
      known_bytes_ = 0;
    }
    known = known_.emplace(shared_text_, describe()).first;
  }
  result.description = known->second;
  return result;
}

Description ArgumentReader::describe() {
  Description description;
  trace::Arguments arguments;
  std::string extra;
  groups_.read_arguments(shared_);
  for (const auto& [key, value] : shared_) {
    if (key == "Input Dims" || key == "Input dims") {
      arguments.shapes = catalog_.intern(with_whole_sizes(as_json_list(value)));
    } else if (key == "Input type") {
      arguments.dtypes = catalog_.intern(dtypes_of(value));
    } else if (key == "Call stack") {
      read_stack(value.text(), arguments, description);
    } else if (key == "Module Hierarchy") {
      description.module = catalog_.intern(pytorch::module_path(value.text()));
    } else if (key == "bytes") {
      arguments.bytes = id_in(value);
    } else if (key == "flops") {
      arguments.flops = id_in(value);
    } else if (key == own_export::key) {
      description.declared_site = own_export::read_site(value, catalog_);
      description.module = catalog_.intern(value["module"].text());
      arguments.forward = catalog_.intern(value["forward"].text());
    } else if (std::ranges::find(private_keys, key) == private_keys.end()) {
      const std::string quoted_key = '"' + std::string{key == "on stream" ? "stream" : key} + '"';
      extra.append(extra.empty() ? "{" : ",").append(json::Value{quoted_key}.compact());
      extra.append(":").append(value.compact());
    }
  }
  if (!extra.empty()) arguments.extra = catalog_.intern(extra + '}');
  description.arguments = catalog_.intern(arguments);
  return description;
}

void ArgumentReader::read_stack(std::string_view frames, trace::Arguments& arguments,
                                Description& description) {
  std::string stack;
  while (!frames.empty()) {
    const std::string_view frame = frames.substr(0, frames.find(';'));
    frames.remove_prefix(std::min(frames.size(), frame.size() + 1));
    stack.append(stack.empty() ? "" : "\n").append(frame);
    const auto location = pytorch::user_location(frame);
    if (location && description.user_file == trace::TextId{}) {
      description.user_file = catalog_.intern(location->file);
      description.user_line = location->line;
    }
  }
  arguments.stack = catalog_.intern(stack);
}

}  // namespace stepscope::importers::chrome
