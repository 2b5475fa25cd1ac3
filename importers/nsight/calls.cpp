// What the host did, apart from NVTX: calls to CUDA and MPI, and the profiler's own work.
#include <map>
#include <set>
#include <string>

#include "importers/nsight/readers.h"
#include "trace/model/job_layout.h"

namespace stepscope::importers::nsight {
namespace {

using trace::Kind;
using trace::Role;

enum Column : std::uint8_t { start, end, thread, name, correlation, result };

// The runtime's names end in the version that brought them: cudaLaunchKernel_v7000.
std::string_view without_version(std::string_view call) {
  constexpr std::size_t fewest_digits = 4;
  const std::size_t digits = call.find_last_not_of("0123456789") + 1;
  const bool has_version =
      call.size() - digits >= fewest_digits && call.substr(0, digits).ends_with("_v");
  return has_version ? call.substr(0, digits - 2) : call;
}

void note_call(trace::LaunchLedger& launches, const trace::Catalog& catalog,
               const trace::Span& call) {
  const std::string_view function = catalog.name(call.site);
  if (catalog[call.site].role == Role::launch) {
    launches.launched(call.correlation, call.start_ns);
  } else if (function.find("StreamBeginCapture") != std::string_view::npos) {
    launches.capture_began(call.start_ns);
  } else if (function.find("StreamEndCapture") != std::string_view::npos) {
    launches.capture_ended(call.start_ns);
  }
}

std::optional<trace::Span> span_of(Reading& reading, Process& process, const Row& row) {
  const auto time =
      reading.processes.time(process, unless_zero(row.integer(start)), row.integer(end));
  if (!time) return std::nullopt;
  return trace::Span{.start_ns = time->start_ns,
                     .duration_ns = time->duration_ns,
                     .thread = reading.processes.thread(process, row.count(thread))};
}

void read_cuda_calls(Reading& reading, const std::string& table) {
  const auto read = [&](const Row& row) {
    Process& process = reading.processes.of(row.count(thread));
    std::optional<trace::Span> call = span_of(reading, process, row);
    if (!call) return;
    const std::string_view function = without_version(reading.file.word(row, name));
    call->site = reading.sites.find(function.empty() ? "(unnamed call)" : function, Kind::runtime);
    if (row.count(correlation) > 0) call->correlation = row.count(correlation);
    const bool has_failed = row.integer(result).value_or(0) != 0;
    if (!has_failed) note_call(process.launches, reading.catalog, *call);
    reading.sink.add(*call);
  };
  reading.file.scan(table, {"start", "end", "globalTid", "nameId", "correlationId", "returnValue"},
                    read);
}

// By the id that is the same on all ranks.
std::map<std::int64_t, trace::ProcessGroup> read_communicators(ExportFile& file) {
  constexpr std::size_t most_communicators = 1 << 16;
  std::map<std::int64_t, trace::ProcessGroup> groups;
  file.scan("MPI_COMMUNICATORS", {"commUid", "size", "members"}, [&](const Row& row) {
    const auto id = row.integer(0);
    const auto members = trace::RankSet::parse(row.text(2).substr(0, max_name_bytes));
    if (id && members && members->size() == row.count(1) && groups.size() < most_communicators)
      groups.try_emplace(*id, std::to_string(*id), "", *members);
  });
  return groups;
}

void read_mpi_collectives(Reading& reading) {
  enum : std::uint8_t { communicator = name + 1, bytes };
  const auto groups = read_communicators(reading.file);
  std::set<std::pair<trace::SourceId, std::int64_t>> noted;
  const auto read = [&](const Row& row) {
    Process& process = reading.processes.of(row.count(thread));
    std::optional<trace::Span> call = span_of(reading, process, row);
    if (!call) return;
    const std::string_view function = reading.file.word(row, name);
    // MPI_Iallreduce and its like only begin a collective.
    const Role role = function.starts_with("MPI_I") ? Role::none : Role::collective;
    call->site =
        reading.catalog.intern(trace::Site{.name = reading.catalog.intern(function), .role = role});
    trace::Arguments arguments{.bytes = row.count(bytes)};
    if (const auto id = row.integer(communicator)) {
      arguments.extra =
          reading.catalog.intern(R"({"Process Group Name":")" + std::to_string(*id) + "\"}");
      if (groups.contains(*id) && noted.emplace(process.source, *id).second)
        note_group(reading.catalog.sources[process.source], groups.at(*id));
    }
    call->arguments = reading.catalog.intern(arguments);
    reading.sink.add(*call);
  };
  reading.file.scan("MPI_COLLECTIVES_EVENTS",
                    {"start", "end", "globalTid", "textId", "commUid", "size"}, read);
}

}  // namespace

void read_calls(Reading& reading) {
  read_cuda_calls(reading, "CUPTI_ACTIVITY_KIND_RUNTIME");
  read_cuda_calls(reading, "CUPTI_ACTIVITY_KIND_DRIVER");
  read_mpi_collectives(reading);
}

void read_overhead(Reading& reading) {
  // The profiler also enters shells and launchers, which are no part of the job.
  const bool has_job = !reading.processes.all().empty();
  const auto read = [&](const Row& row) {
    if (has_job && reading.processes.find(row.count(thread)) == nullptr) return;
    std::optional<trace::Span> work =
        span_of(reading, reading.processes.of(row.count(thread)), row);
    if (!work) return;
    const std::string_view what = reading.file.word(row, name);
    work->site = reading.sites.find(what.empty() ? "Unknown" : what, Kind::overhead);
    reading.sink.add(*work);
  };
  for (const char* table : {"PROFILER_OVERHEAD", "CUPTI_ACTIVITY_KIND_OVERHEAD"})
    reading.file.scan(table, {"start", "end", "globalTid", "nameId"}, read);
}

}  // namespace stepscope::importers::nsight
