#include "exporters/formats/chrome/descriptions.h"

#include <algorithm>
#include <array>

#include "exporters/json_document.h"
#include "trace/compile_accounts.h"

namespace stepscope::exporters::chrome {
namespace {

using analyzer::LinkedRank;
using trace::absent;
using trace::Kind;

constexpr auto pytorch_dtypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"f32", "float"},
    {"f64", "double"},
    {"f16", "c10::Half"},
    {"bf16", "c10::BFloat16"},
    {"i64", "long int"},
    {"i32", "int"},
    {"i16", "short int"},
    {"i8", "signed char"},
    {"u8", "unsigned char"},
});

// Null if it is not JSON. What nests deeper than readers take is left out.
Json parse(std::string_view text) {
  constexpr int deepest = 128;
  if (text.empty()) return {};
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth < deepest; };
  Json value = Json::parse(text, is_shallow, /*allow_exceptions=*/false);
  if (value.is_discarded()) return {};
  return value;
}

Json parse_object(std::string_view text) {
  Json value = parse(text);
  if (!value.is_object()) return Json::object();
  return value;
}

std::string compact(const Json& value) {
  return value.is_null() ? "" : value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json input_types(std::string_view dtypes) {
  Json types = parse(dtypes);
  if (!types.is_array()) return {};
  for (Json& type : types) {
    for (const auto& [ours, theirs] : pytorch_dtypes) {
      if (type.is_string() && type.get_ref<const std::string&>() == ours) type = theirs;
    }
  }
  return types;
}

std::string extra_members(std::string_view text, Kind kind) {
  Json extra = parse_object(text);
  for (const char* key : {"External id", "correlation", "Sequence number", "stepscope"})
    extra.erase(key);
  if (trace::is_on_gpu(kind)) {
    extra.erase("device");
    extra.erase("stream");
  } else if (const auto stream = extra.find("stream"); stream != extra.end()) {
    // Holistic Trace Analysis takes whatever has a stream for work on the GPU.
    Json id = *stream;
    extra.erase("stream");
    extra["on stream"] = std::move(id);
  }
  const std::string object = compact(extra);
  return object.substr(1, object.size() - 2);
}

std::string device_properties(const LinkedRank& rank) {
  std::map<std::int64_t, Json> by_index;
  for (const trace::Device& device : rank.catalog.devices) {
    if (device.type != "cuda" || rank.catalog.sources[device.source].rank != rank.events.rank)
      continue;
    Json& properties = by_index[device.index];
    properties["id"] = device.index;
    properties.update(parse_object(device.properties));
    properties["id"] = device.index;
    if (!device.name.empty()) properties["name"] = device.name;
    if (device.memory_bytes != absent) properties["totalGlobalMem"] = device.memory_bytes;
    if (device.capability != absent) {
      properties["computeMajor"] = device.capability / 10;
      properties["computeMinor"] = device.capability % 10;
    }
  }
  Json all = Json::array();
  for (const auto& [index, properties] : by_index) all.push_back(properties);
  return compact(all);
}

// What the rank's sources say of themselves, as one.
Json source_facts(const LinkedRank& rank) {
  Json facts{{"version", 1}, {"health", Json::array()}, {"step_sources", Json::array()}};
  for (const trace::SourceId id : rank.events.sources) {
    const trace::Source& source = rank.catalog.sources[id];
    if (!source.framework.empty()) facts.emplace("framework", source.framework);
    if (source.categories != trace::Provenance::none)
      facts.emplace("categories", name_of(source.categories));
    if (!source.finished) facts["finished"] = false;
    if (source.exit_status != absent) facts.emplace("exit_status", source.exit_status);
    for (const trace::HealthIssue& issue : source.health) {
      facts["health"].push_back(
          {{"code", name_of(issue.code)}, {"count", issue.count}, {"message", issue.message}});
    }
    for (const trace::StepSource& counter : source.step_sources)
      facts["step_sources"].push_back({{"name", counter.name}, {"count", counter.count}});
    for (const char* key : {"runs_compiled_code", "memory"}) {
      if (source.metadata.contains(key)) facts["metadata"][key] = source.metadata.at(key);
    }
    if (const auto shown = trace::declared_facts(source)) {
      Json& compiles = facts.emplace("compiles_show", Json::object()).first.value();
      if (shown->recompiles) compiles["recompiles"] = true;
      if (shown->limits) compiles["limits"] = true;
      if (shown->breaks) compiles["breaks"] = true;
    }
  }
  for (const trace::Device& device : rank.catalog.devices) {
    if (!device.vendor.empty() && rank.catalog.sources[device.source].rank == rank.events.rank)
      facts.emplace("vendor", device.vendor);
  }
  return facts;
}

}  // namespace

void write_header(const LinkedRank& rank, const ExportContext& context, Output& out) {
  std::int64_t world_size = absent;
  std::string_view host;
  for (const trace::SourceId id : rank.events.sources) {
    world_size = std::max(world_size, rank.catalog.sources[id].world_size);
    if (host.empty()) host = rank.catalog.sources[id].host;
  }
  // Holistic Trace Analysis finds the rank by a pattern that needs the space.
  out << "\"schemaVersion\": 1,\n\"distributedInfo\": {\"rank\": " << rank.events.rank;
  if (world_size != absent) out << ", \"world_size\": " << world_size;
  out << "},\n\"stepscope\": " << compact(source_facts(rank))
      << ",\n\"deviceProperties\": " << device_properties(rank)
      << ",\n\"displayTimeUnit\": \"ms\",\n\"baseTimeNanoseconds\": " << context.chrome_base_ns
      << ",\n";
  if (!host.empty()) out << "\"host_name\": " << json_string(host) << ",\n";
}

Members facts_of(const trace::Catalog& catalog, const trace::Site& site) {
  Members facts;
  facts.text("kind", name_of(site.kind))
      .text("role", name_of(site.role))
      .text("precision", name_of(site.precision))
      .text("file", catalog[site.file]);
  if (site.line != 0) facts.number("line", site.line);
  return facts;
}

const std::string& Descriptions::of(trace::SiteId site_id, trace::ArgumentsId arguments_id,
                                    trace::TextId module) {
  constexpr std::size_t most_known = 100'000;
  if (known_.size() > most_known) known_.clear();
  const auto [entry, is_new] = known_.try_emplace({site_id, arguments_id, module});
  if (!is_new) return entry->second;

  const trace::Site& site = catalog_[site_id];
  const trace::Arguments& arguments = catalog_[arguments_id];
  std::string stack{catalog_[arguments.stack]};
  std::ranges::replace(stack, '\n', ';');
  entry->second = Members{}
                      .append(extra_members(catalog_[arguments.extra], site.kind))
                      .json("Input Dims", compact(parse(catalog_[arguments.shapes])))
                      .json("Input type", compact(input_types(catalog_[arguments.dtypes])))
                      .text("Call stack", stack)
                      .number("flops", arguments.flops)
                      .number("bytes", arguments.bytes)
                      .object("stepscope", facts_of(catalog_, site)
                                               .text("module", catalog_[module])
                                               .text("forward", catalog_[arguments.forward]))
                      .str();
  return entry->second;
}

}  // namespace stepscope::exporters::chrome
