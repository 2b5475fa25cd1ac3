// What happened on the GPUs, under the names and arguments that CUPTI's other clients give it.
#include <array>
#include <map>
#include <string>
#include <unordered_map>

#include "importers/nsight/readers.h"

namespace stepscope::importers::nsight {
namespace {

using trace::absent;
using trace::Kind;

// Every table of GPU records is asked for these, and then for its own.
enum Column : std::uint8_t { start, end, process_id, device, stream, correlation, own };

// More than any machine has, and small enough to add up safely.
constexpr std::int64_t most_bytes = std::int64_t{1} << 50;

// By their numbers in the export.
constexpr auto directions = std::to_array<std::string_view>(
    {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"});
constexpr auto migrations =  // Their numbers follow those of the directions.
    std::to_array<std::string_view>({"Host -> Device", "Device -> Host", "Device -> Device"});
constexpr auto memories = std::to_array<std::string_view>(
    {"Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"});

std::string word(const auto& words, std::int64_t number) {
  return std::string{number >= 0 && number < std::ssize(words) ? words[number] : "Unknown"};
}

// Of a stream or a CUDA event. CUPTI sets all 32 bits where there is none.
std::int64_t handle_in(const Row& row, int column) {
  constexpr std::int64_t none = 0xFFFFFFFF;
  return row.count(column) == none ? absent : row.count(column);
}

std::int64_t bytes_in(const Row& row, int column) {
  return row.count(column) <= most_bytes ? row.count(column) : absent;
}

using Describe = std::function<void(const Row&, Process&, trace::GpuEvent&)>;

void scan_gpu_table(Reading& reading, const std::string& table, Kind kind, const Describe& describe,
                    auto... own_columns) {
  const auto read = [&](const Row& row) {
    Process& process = reading.processes.of(row.count(process_id));
    const std::int64_t call = row.count(correlation) > 0 ? row.count(correlation) : absent;
    if (trace::is_gpu_work(kind)) process.launches.recorded(call);
    const auto time =
        reading.processes.time(process, unless_zero(row.integer(start)), row.integer(end));
    if (!time) return;
    Gpu& gpu = reading.processes.gpu(process, row.count(device));
    gpu.work_count += kind == Kind::kernel || kind == Kind::graph;
    trace::GpuEvent event{.start_ns = time->start_ns,
                          .duration_ns = time->duration_ns,
                          .stream = handle_in(row, stream),
                          .correlation = call,
                          .device = gpu.device};
    describe(row, process, event);
    reading.sink.add(event);
  };
  reading.file.scan(
      table, {"start", "end", "globalPid", "deviceId", "streamId", "correlationId", own_columns...},
      read);
}

// Grid and block, then registers, and static and dynamic shared memory.
using LaunchShape = std::array<std::int64_t, 9>;

trace::ArgumentsId arguments_of(const LaunchShape& shape, trace::Catalog& catalog) {
  const auto [x, y, z, block_x, block_y, block_z, registers, fixed_bytes, dynamic_bytes] = shape;
  std::string json;
  const auto add = [&](std::string_view key, const std::string& value) {
    json.append(json.empty() ? "{\"" : ",\"").append(key).append("\":").append(value);
  };
  const auto triple = [](std::int64_t first, std::int64_t second, std::int64_t third) {
    return '[' + std::to_string(first) + ',' + std::to_string(second) + ',' +
           std::to_string(third) + ']';
  };
  if (registers != absent) add("registers per thread", std::to_string(registers));
  if (fixed_bytes != absent && dynamic_bytes != absent)
    add("shared memory", std::to_string(fixed_bytes + dynamic_bytes));
  if (x > 0 && y > 0 && z > 0) add("grid", triple(x, y, z));
  if (block_x > 0 && block_y > 0 && block_z > 0) add("block", triple(block_x, block_y, block_z));
  return catalog.intern(trace::Arguments{.extra = catalog.intern(json.empty() ? "" : json + '}')});
}

void read_kernels(Reading& reading) {
  constexpr int name_columns = 3;
  struct Kernel {
    trace::SiteId site{};
    bool is_pytorch = false;
  };
  std::unordered_map<std::int64_t, Kernel> by_name_id;
  std::map<LaunchShape, trace::ArgumentsId> by_shape;
  const auto describe = [&](const Row& row, Process& process, trace::GpuEvent& event) {
    int column = own;
    while (column + 1 < own + name_columns && reading.file.name(row, column).empty()) ++column;
    // Names run to kilobytes, so each is looked at once.
    const auto [kernel, is_new_kernel] = by_name_id.try_emplace(row.count(column));
    if (is_new_kernel || kernel->first == absent) {
      const std::string_view name = reading.file.name(row, column);
      kernel->second = {reading.sites.find(name.empty() ? "(unnamed kernel)" : name, Kind::kernel),
                        name.find("at::native::") != std::string_view::npos};
    }
    event.site = kernel->second.site;
    process.runs_pytorch |= kernel->second.is_pytorch;

    LaunchShape shape{};
    for (int at = 0; at < std::ssize(shape); ++at)
      shape[at] = bytes_in(row, own + name_columns + at);
    const auto [arguments, is_new_shape] = by_shape.try_emplace(shape);
    if (is_new_shape) arguments->second = arguments_of(shape, reading.catalog);
    event.arguments = arguments->second;
  };
  scan_gpu_table(reading, "CUPTI_ACTIVITY_KIND_KERNEL", Kind::kernel, describe, "demangledName",
                 "shortName", "mangledName", "gridX", "gridY", "gridZ", "blockX", "blockY",
                 "blockZ", "registersPerThread", "staticSharedMemory", "dynamicSharedMemory");
}

std::string copy_name(std::int64_t direction, std::int64_t from, std::int64_t to) {
  // The driver moves pages of managed memory by itself: no call of the user's waits for that.
  if (direction >= std::ssize(directions))
    return "Page migration (" + word(migrations, direction - std::ssize(directions)) + ')';
  return "Memcpy " + word(directions, direction) + " (" + word(memories, from) + " -> " +
         word(memories, to) + ')';
}

// The latest record of each CUDA event before a given call.
class EventRecords {
 public:
  struct Record {
    std::int64_t correlation = absent;
    std::int64_t stream = absent;
  };

  explicit EventRecords(Reading& reading) {
    const auto read = [&](const Row& row) {
      const Process* process = reading.processes.find(row.count(0));
      if (process && row.count(2) > 0)
        streams_[{process->source, handle_in(row, 1), row.count(2)}] = handle_in(row, 3);
    };
    reading.file.scan("CUPTI_ACTIVITY_KIND_CUDA_EVENT",
                      {"globalPid", "eventId", "correlationId", "streamId"}, read);
  }

  Record before(trace::SourceId source, std::int64_t event, std::int64_t call) const {
    const auto next = streams_.lower_bound({source, event, call});
    if (next == streams_.begin()) return {};
    const auto& [key, on_stream] = *std::prev(next);
    const auto& [its_source, its_event, its_call] = key;
    return its_source == source && its_event == event ? Record{its_call, on_stream} : Record{};
  }

 private:
  std::map<std::tuple<trace::SourceId, std::int64_t, std::int64_t>, std::int64_t> streams_;
};

}  // namespace

void read_gpu_work(Reading& reading) {
  const auto transfer = [&](const Row& row, Kind kind, const std::string& name,
                            trace::GpuEvent& event) {
    event.site = reading.sites.find(name, kind);
    event.arguments = reading.catalog.intern(trace::Arguments{.bytes = bytes_in(row, own)});
  };
  const auto copy = [&](const Row& row, Process&, trace::GpuEvent& event) {
    transfer(row, Kind::memcpy,
             copy_name(row.count(own + 1), row.count(own + 2), row.count(own + 3)), event);
  };
  const auto fill = [&](const Row& row, Process&, trace::GpuEvent& event) {
    transfer(row, Kind::memset, "Memset (" + word(memories, row.count(own + 1)) + ')', event);
  };
  const auto graph = [&](const Row& row, Process&, trace::GpuEvent& event) {
    const std::string number = row.count(own) == absent ? "" : ' ' + std::to_string(row.count(own));
    event.site = reading.sites.find("CUDA graph" + number, Kind::graph);
  };
  read_kernels(reading);
  scan_gpu_table(reading, "CUPTI_ACTIVITY_KIND_MEMCPY", Kind::memcpy, copy, "bytes", "copyKind",
                 "srcKind", "dstKind");
  scan_gpu_table(reading, "CUPTI_ACTIVITY_KIND_MEMSET", Kind::memset, fill, "bytes", "memKind");
  scan_gpu_table(reading, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", Kind::graph, graph, "graphId");
}

// Some versions write "unknown" for the type of every sync, so what it names tells its type.
void read_syncs(Reading& reading) {
  const EventRecords records{reading};
  const auto describe = [&](const Row& row, Process& process, trace::GpuEvent& sync) {
    const std::int64_t event = handle_in(row, own);
    const bool has_stream = sync.stream != absent;
    if (event <= 0) {
      sync.site = reading.sites.find(has_stream ? "Stream Sync" : "Context Sync", Kind::gpu_sync);
      return;
    }
    sync.site = reading.sites.find(has_stream ? "Stream Wait Event" : "Event Sync", Kind::gpu_sync);
    const EventRecords::Record record = records.before(process.source, event, sync.correlation);
    if (record.stream == absent) return;
    sync.waits_for = record.correlation;
    const std::string extra = R"({"wait_on_stream":)" + std::to_string(record.stream) + '}';
    sync.arguments =
        reading.catalog.intern(trace::Arguments{.extra = reading.catalog.intern(extra)});
  };
  scan_gpu_table(reading, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", Kind::gpu_sync, describe,
                 "eventId");
}

void read_memory(Reading& reading) {
  enum MemoryColumn : std::uint8_t { moment, owner, gpu, address, size, memory, operation };
  const auto read = [&](const Row& row) {
    const std::string kind = word(memories, row.count(memory));
    const std::int64_t bytes = bytes_in(row, size);
    if (kind == "Pageable" || kind == "Pinned" || bytes == absent || row.is_null(operation)) return;
    Process& process = reading.processes.of(row.count(owner));
    const auto time = reading.processes.time(process, row.integer(moment), row.integer(moment));
    if (!time) return;
    reading.sink.add(
        trace::MemoryEvent{.time_ns = time->start_ns,
                           .address = row.count(address),
                           .bytes = bytes,
                           .thread = reading.processes.thread(process, row.count(owner)),
                           .device = reading.processes.gpu(process, row.count(gpu)).device,
                           .action = row.count(operation) == 0 ? trace::MemoryAction::allocate
                                                               : trace::MemoryAction::free});
  };
  reading.file.scan(
      "CUDA_GPU_MEMORY_USAGE_EVENTS",
      {"start", "globalPid", "deviceId", "address", "bytes", "memKind", "memoryOperationType"},
      read);
}

}  // namespace stepscope::importers::nsight
