#include "importers/chrome/header.h"

#include "base/utf8.h"
#include "dialects/gpu/models.h"
#include "importers/chrome/own_export.h"
#include "trace/model/secrets.h"

namespace stepscope::importers::chrome {
namespace {

using trace::absent;

constexpr std::size_t max_metadata_bytes = std::size_t{1} << 20;

}  // namespace

void Header::read(std::string_view key, json::Value value) {
  if (key == "deviceProperties") {
    for (const json::Value properties : value.elements()) read_device(properties);
    return;
  }
  if (key == own_export::key && value["version"].integer()) {
    own_facts_ = value.raw();
    vendor_ = to_utf8(value["vendor"].text());
    if (const json::Value type = value["accelerator"]; type.is_string())
      own_accelerator_type_ = to_utf8(type.text());
    return;
  }
  if (key == "baseTimeNanoseconds") {
    const std::int64_t base_ns = value.integer().value_or(0);
    if (trace::is_usable_time(base_ns)) source_.clock_base_ns = base_ns;
  } else if (key == "distributedInfo") {
    source_.rank = std::max<std::int64_t>(value["rank"].integer().value_or(0), 0);
    source_.world_size = value["world_size"].integer().value_or(absent);
    groups_.read_header(value);
    has_distributed_info_ = true;
  } else if (key == "rank" && !has_distributed_info_) {
    source_.rank = std::max<std::int64_t>(value.integer().value_or(0), 0);
  } else if (key == "world_size" && !has_distributed_info_) {
    source_.world_size = value.integer().value_or(absent);
  } else if (key == "host_name") {
    source_.host = to_utf8(value.text());
  } else if (key.starts_with("roctracer") || key.starts_with("rocprofiler") ||
             key.starts_with("hip_")) {
    vendor_ = "amd";
  }
  if (trace::is_profilers_entry(key) && value.raw().size() <= max_metadata_bytes) {
    source_.metadata[to_utf8(key)] = to_utf8(value.is_string() ? value.text() : value.compact());
  }
}

void Header::read_device(json::Value properties) {
  const auto index = properties["id"].integer();
  if (!index) return;
  trace::Device& gpu = gpus_[*index];
  gpu.name = to_utf8(properties["name"].text());
  gpu.memory_bytes = properties["totalGlobalMem"].integer().value_or(absent);
  gpu.properties = to_utf8(properties.compact());
  const std::int64_t major = properties["computeMajor"].integer().value_or(0);
  const std::int64_t minor = properties["computeMinor"].integer().value_or(0);
  if (major > 0 && major < 100 && minor >= 0 && minor < 10) gpu.capability = major * 10 + minor;
}

void Header::note_runtime_call(std::string_view name) {
  if (name.starts_with("hip")) vendor_ = "amd";
  if (name.starts_with("cu") && vendor_.empty()) vendor_ = "nvidia";
}

void Header::apply(trace::Catalog& catalog, trace::SourceId source, std::string_view type) const {
  trace::Source& described = catalog.sources[source];
  described.host = source_.host;
  described.rank = source_.rank;
  described.world_size = source_.world_size;
  described.clock_base_ns = source_.clock_base_ns;
  described.metadata = source_.metadata;
  groups_.apply(described);
  if (is_own_export()) own_export::read_source(json::Value{own_facts_}, described);

  for (const auto& [index, gpu] : gpus_) {
    trace::Device& device = catalog.devices[catalog.device(source, type, index)];
    device.name = gpu.name;
    device.capability = type == "cuda" ? gpu.capability : absent;
    device.memory_bytes = gpu.memory_bytes;
    device.properties = gpu.properties;
  }
  for (trace::Device& device : catalog.devices) {
    if (device.source != source || device.type != "cuda") continue;
    device.vendor = vendor_of(device.name);
    if (device.vendor.empty()) device.vendor = vendor_;
    // AMD's GPUs report 9.0, which is not NVIDIA's 9.0.
    if (device.vendor == "amd") device.capability = absent;
  }
}

}  // namespace stepscope::importers::chrome
