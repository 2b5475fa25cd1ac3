#include "exporters/formats/chrome/header.h"

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/metrics/metrics.h"
#include "exporters/formats/chrome/event_list.h"
#include "exporters/formats/chrome/foreign_json.h"
#include "trace/model/compile_accounts.h"
#include "trace/model/secrets.h"

namespace stepscope::exporters::chrome {
namespace {

using analyzer::LinkedRank;
using trace::absent;

std::string device_properties(const LinkedRank& rank) {
  std::map<std::int64_t, Json> by_index;
  for (const trace::Device& device : rank.catalog.devices) {
    if (!device.is_accelerator() || rank.catalog.sources[device.source].rank != rank.events.rank)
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

void add_source(const trace::Source& source, Json& facts) {
  if (!source.framework.empty()) facts.emplace("framework", source.framework);
  if (source.categories != trace::Provenance::none)
    facts.emplace("categories", name_of(source.categories));
  if (!source.finished) facts["finished"] = false;
  if (source.exit_status != absent) facts.emplace("exit_status", source.exit_status);
  for (const trace::HealthIssue& issue : issues_of(source)) {
    facts["health"].push_back({{"code", name_of(issue.code())},
                               {"cause", facts_of(issue.cause).name},
                               {"count", issue.count},
                               {"message", issue.message}});
  }
  for (const char* key : trace::exported_entries) {
    if (source.metadata.contains(key)) facts["metadata"][key] = source.metadata.at(key);
  }
  if (source.facts.tool == trace::Tool::nsight) facts["metadata"]["exported_from"] = "nsight";
  if (source.facts.tool == trace::Tool::recorder) facts["metadata"]["exported_from"] = "recorder";
  if (const auto shown = trace::declared_facts(source)) {
    Json& compiles = facts.emplace("compiles_show", Json::object()).first.value();
    if (shown->recompiles) compiles["recompiles"] = true;
    if (shown->limits) compiles["limits"] = true;
    if (shown->breaks) compiles["breaks"] = true;
  }
}

// The machine's counters are told apart by their process, so those beside the loop's stay apart.
// One that called the GPU cannot, since its launches would lose their work.
std::set<trace::SourceId> find_helpers(const LinkedRank& rank, const LinkedRank& first) {
  std::set<trace::SourceId> helpers;
  for (const trace::CounterSample& sample : rank.events.counters) {
    if (sample.unit != trace::TextId{}) helpers.insert(rank.catalog.source_of(sample));
  }
  for (const trace::StackSample& sample : rank.events.stacks)
    helpers.insert(rank.catalog.source_of(sample));
  if (helpers.size() < 2) return {};
  for (const trace::Step& step : rank.steps) helpers.erase(step.source);
  for (const trace::Span& span : first.events.spans) {
    if (first.is_in_loop(span) || rank.site(span).kind == trace::Kind::runtime)
      helpers.erase(rank.catalog.source_of(span));
  }
  return helpers;
}

Json process_entries(const trace::Source& source) {
  Json entries = Json::object();
  for (const auto& [key, value] : source.metadata) {
    if (trace::is_process_entry(key)) entries[key] = value;
  }
  return entries;
}

void add_processes(const LinkedRank& rank, const LinkedRank& first, Json& facts) {
  const std::set<trace::SourceId> helpers = find_helpers(rank, first);
  std::map<std::int64_t, trace::SourceId> by_pid;
  for (const trace::Thread& thread : rank.catalog.threads) {
    if (helpers.contains(thread.source) && thread.pid != absent) by_pid[thread.pid] = thread.source;
  }
  for (const auto& [pid, id] : by_pid)
    facts["helpers"].push_back(
        {{"pid", pid}, {"process", process_entries(rank.catalog.sources[id])}});
  const trace::SourceId loop =
      rank.steps.empty() ? rank.events.sources.front() : rank.steps.back().source;
  if (Json own = process_entries(rank.catalog.sources[loop]); !own.empty())
    facts["process"] = std::move(own);
}

// What the rank's sources say of themselves, as one.
Json source_facts(const RankPieces& pieces, const LinkedRank& first) {
  const LinkedRank& rank = pieces.summary();
  Json facts{{"version", 1}};
  for (const trace::SourceId id : rank.events.sources) add_source(rank.catalog.sources[id], facts);
  add_processes(rank, first, facts);
  // These count over the whole run, and would contradict the steps of an excerpt.
  if (!pieces.is_excerpt()) {
    for (const trace::StepSource& counter : analyzer::step_sources(rank))
      facts["step_sources"].push_back({{"name", counter.name}, {"count", counter.count}});
  }
  for (const trace::Device& device : rank.catalog.devices) {
    if (!device.vendor.empty() && rank.catalog.sources[device.source].rank == rank.events.rank)
      facts.emplace("vendor", device.vendor);
  }
  if (!first.events.gpu.empty()) {
    const std::string& type = rank.catalog.devices[first.events.gpu.front().device].type;
    if (type != "cuda") facts["accelerator"] = type;
  }
  return facts;
}

}  // namespace

void write_header(const RankPieces& pieces, const LinkedRank& first, const ExportContext& context,
                  Output& out) {
  const LinkedRank& rank = pieces.summary();
  std::int64_t world_size = absent;
  std::string_view host;
  for (const trace::SourceId id : rank.events.sources) {
    world_size = std::max(world_size, rank.catalog.sources[id].world_size);
    if (host.empty()) host = rank.catalog.sources[id].host;
  }
  // Holistic Trace Analysis finds the rank by a pattern that needs the space.
  out << "\"schemaVersion\": 1,\n\"distributedInfo\": {\"rank\": " << rank.events.rank;
  if (world_size != absent) out << ", \"world_size\": " << world_size;
  out << "},\n\"stepscope\": " << compact(source_facts(pieces, first))
      << ",\n\"deviceProperties\": " << device_properties(rank)
      << ",\n\"displayTimeUnit\": \"ms\",\n\"baseTimeNanoseconds\": " << context.chrome_base_ns
      << ",\n";
  if (!host.empty()) out << "\"host_name\": " << json_string(host) << ",\n";
}

}  // namespace stepscope::exporters::chrome
