#include "collector/recorder/decode/gpu_details.h"

#include <algorithm>
#include <array>
#include <limits>

#include "dialects/gpu/call_names.h"
#include "dialects/gpu/kernel_names.h"

namespace stepscope::recorder {
namespace {

using spool::GpuKind;
using trace::HealthCause;

// More than any copy, device or count has, and so little that no total can overflow.
constexpr std::uint64_t most_of_anything = std::uint64_t{1} << 48;

class NumberObject {
 public:
  NumberObject& add(std::string_view key, auto number) { return put(key, std::to_string(number)); }

  NumberObject& add_list(std::string_view key, const std::int32_t (&numbers)[3]) {
    return put(key, '[' + std::to_string(numbers[0]) + ',' + std::to_string(numbers[1]) + ',' +
                        std::to_string(numbers[2]) + ']');
  }

  void add_place(const spool::GraphPlace& place) {
    if (place.graph != 0) add("graph id", place.graph).add("graph node id", place.node);
  }

  std::string json() const { return '{' + members_ + '}'; }

 private:
  NumberObject& put(std::string_view key, const std::string& value) {
    members_.append(members_.empty() ? "\"" : ",\"").append(key).append("\":").append(value);
    return *this;
  }

  std::string members_;
};

std::optional<trace::Arguments> describe_work(const spool::GpuRecord& record, Bytes tail,
                                              trace::Catalog& catalog) {
  trace::Arguments arguments;
  NumberObject extra;
  extra.add("context", record.context);
  if (record.kind == GpuKind::kernel) {
    const auto kernel = take<spool::KernelDetail>(tail);
    if (!kernel) return std::nullopt;
    extra.add("registers per thread", kernel->registers).add("shared memory", kernel->shared_bytes);
    extra.add_list("grid", kernel->grid).add_list("block", kernel->block).add_place(kernel->place);
  } else {
    const auto transfer = take<spool::TransferDetail>(tail);
    if (!transfer || transfer->bytes > most_of_anything) return std::nullopt;
    arguments.bytes = static_cast<std::int64_t>(transfer->bytes);
    if (transfer->from_device != spool::no_gpu_id) {
      extra.add("fromDevice", transfer->from_device).add("toDevice", transfer->to_device);
    }
    extra.add_place(transfer->place);
  }
  arguments.extra = catalog.intern(extra.json());
  return arguments;
}

}  // namespace

trace::SiteId GpuDetails::site(stepscope_site name, trace::Kind kind) {
  const auto [known, is_new] =
      known_sites_.try_emplace(static_cast<std::uint64_t>(kind) << 32 | name);
  if (!is_new) return known->second;
  trace::Site site{.name = sites_->name(name), .kind = kind};
  if (kind == trace::Kind::runtime) site.role = classify_runtime_call((*catalog_)[site.name]);
  if (kind == trace::Kind::kernel) {
    const auto [role, precision] = classify_kernel((*catalog_)[site.name]);
    site.role = role;
    site.precision = precision;
  }
  return known->second = catalog_->intern(site);
}

std::optional<trace::ArgumentsId> GpuDetails::work_arguments(const spool::GpuRecord& record,
                                                             Bytes tail) {
  const std::array<std::uint32_t, 2> shared{static_cast<std::uint32_t>(record.kind),
                                            record.context};
  key_.assign(as_text(std::as_bytes(std::span{shared}))).append(as_text(tail));
  const auto* known = known_arguments_.find(key_, [&]() -> std::optional<trace::ArgumentsId> {
    const auto arguments = describe_work(record, tail, *catalog_);
    return arguments ? std::optional{catalog_->intern(*arguments)} : std::nullopt;
  });
  return known != nullptr ? std::optional{*known} : std::nullopt;
}

// Without the event's id, which would make new arguments of every wait.
trace::ArgumentsId GpuDetails::sync_arguments(const spool::GpuRecord& record,
                                              std::uint32_t awaited_stream) {
  NumberObject extra;
  extra.add("context", record.context);
  if (awaited_stream != spool::no_gpu_id) extra.add("wait_on_stream", awaited_stream);
  return catalog_->intern(trace::Arguments{.extra = catalog_->intern(extra.json())});
}

trace::ArgumentsId GpuDetails::failure_arguments(std::uint32_t status) {
  const std::string extra = NumberObject{}.add("status", status).json();
  return catalog_->intern(trace::Arguments{.extra = catalog_->intern(extra)});
}

void GpuDetails::forget() {
  known_sites_.clear();
  known_arguments_.clear();
}

bool GpuDetails::note(const spool::GpuRecord& record, Bytes tail) {
  const std::string_view name = (*catalog_)[sites_->name(record.name)];
  trace::Source& source = catalog_->sources[source_];
  switch (record.kind) {
    case GpuKind::started: {
      const auto versions = take<spool::VersionDetail>(tail);
      if (versions) note_versions(name, *versions);
      return versions.has_value();
    }
    case GpuKind::device: {
      const auto detail = take<spool::DeviceDetail>(tail);
      if (!detail || record.device >= most_gpus) return false;
      note_device(record.device, name, *detail);
      return true;
    }
    case GpuKind::dropped: {
      const auto count = take<std::uint64_t>(tail);
      if (!count || *count > std::numeric_limits<std::uint32_t>::max()) return false;
      source.note(HealthCause::gpu_buffers_full, static_cast<std::int64_t>(*count),
                  "CUPTI dropped records for lack of room, or left them unfinished");
      return true;
    }
    case GpuKind::problem:
      source.note(HealthCause::gpu_not_traced, 1,
                  "the GPU could not be traced: " + std::string{name});
      return true;
    default: return false;
  }
}

void GpuDetails::note_versions(std::string_view library, const spool::VersionDetail& versions) {
  auto& metadata = catalog_->sources[source_].metadata;
  metadata["cupti_library"] = library;
  for (const auto& [key, version] : {std::pair{"cupti_version", versions.cupti},
                                     {"cuda_driver_version", versions.driver},
                                     {"cuda_runtime_version", versions.runtime}}) {
    if (version != 0) metadata[key] = std::to_string(version);
  }
}

void GpuDetails::note_device(std::uint32_t index, std::string_view name,
                             const spool::DeviceDetail& detail) {
  trace::Device& device = catalog_->devices[catalog_->device(source_, "cuda", index)];
  device.name = name;
  device.vendor = "nvidia";
  device.memory_bytes = static_cast<std::int64_t>(std::min(detail.memory_bytes, most_of_anything));
  if (detail.major > 0) device.capability = std::int64_t{detail.major} * 10 + detail.minor;
  device.properties = NumberObject{}
                          .add("id", index)
                          .add("totalGlobalMem", device.memory_bytes)
                          .add("computeMajor", detail.major)
                          .add("computeMinor", detail.minor)
                          .add("numSms", detail.multiprocessors)
                          .add("maxThreadsPerMultiprocessor", detail.threads_per_multiprocessor)
                          .json();
}

}  // namespace stepscope::recorder
