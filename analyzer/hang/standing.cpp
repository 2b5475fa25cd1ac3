#include "analyzer/hang/standing.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "dialects/pytorch/standing_stack.h"
#include "trace/model/kinship.h"
#include "trace/model/process_facts.h"
#include "trace/model/standstill.h"

namespace stepscope::analyzer {
namespace {

using pytorch::read_standing_stack;
using trace::Role;
using trace::StandingThread;
using trace::Standstill;
using trace::ThreadState;
using Doing = Hang::Doing;
using State = StandingRank::State;

struct Record {
  const trace::Source* source;
  Standstill standstill;
};

struct Records {
  // The helpers of a rank stand still too, but take no steps and call no collectives.
  static auto weight_of(const Record& record) {
    const Standstill& own = record.standstill;
    const bool trains = own.last_step || !own.collectives.calls.empty();
    const bool is_own = trace::kin_of(*record.source) == trace::Kin::none;
    return std::tuple{trains, is_own, record.source->clock_base_ns / 2 + own.seen_ns / 2};
  }

  void add(Record record) {
    if (trace::is_loader_worker(*record.source)) {
      if (!record.standstill.resumed_ns) workers.push_back(std::move(record));
      return;
    }
    std::optional<Record>& best = record.standstill.is_flight_record ? flight : loop;
    if (!best || weight_of(record) > weight_of(*best)) best = std::move(record);
  }

  std::optional<Record> loop;
  std::optional<Record> flight;
  std::vector<Record> workers;
};

const StandingThread* main_thread(const Standstill& process) {
  if (process.threads.empty()) return nullptr;
  const auto main = std::ranges::find_if(process.threads, &StandingThread::is_main);
  return main == process.threads.end() ? &process.threads.front() : &*main;
}

// The main thread, unless that waits for another. Null if no stack was read.
const StandingThread* thread_in_the_way(const Standstill& process) {
  const StandingThread* main = main_thread(process);
  if (main == nullptr) return nullptr;
  const bool is_in_backward = read_standing_stack(main->stack).is_in_backward;
  for (const StandingThread& other : process.threads) {
    if (other.stack.empty()) continue;
    if (main->state == ThreadState::waiting_for_gil && other.holds_gil) return &other;
    if (is_in_backward && pytorch::is_backward_thread(other.name)) return &other;
  }
  return main;
}

Doing doing_of(const StandingThread& thread) {
  if (thread.state == ThreadState::waiting_for_storage) return Doing::using_storage;
  if (thread.holds_gil) return Doing::holding_gil;
  if (thread.state == ThreadState::sleeping) return Doing::sleeping;
  return thread.state == ThreadState::running || thread.state == ThreadState::waiting_for_core
             ? Doing::running
             : Doing::unknown;
}

Hang::Stack stack_of(const Standstill& process) {
  Hang::Stack stack;
  if (const StandingThread* thread = thread_in_the_way(process)) {
    stack = stack_from(thread->stack);
    stack.doing = doing_of(*thread);
    if (thread != main_thread(process))
      stack.thread = thread->name.empty() ? "unnamed" : thread->name;
  }
  if (process.is_stopped) stack.doing = Doing::stopped;
  return stack;
}

// The idle workers have made all the batches that they were asked for.
std::optional<Hang::Stack> stuck_worker(std::span<const Record> workers) {
  std::optional<Hang::Stack> stuck;
  for (const Record& worker : workers) {
    const StandingThread* main = main_thread(worker.standstill);
    const bool is_busy = main != nullptr && read_standing_stack(main->stack).makes_batch;
    if (!worker.standstill.is_stopped && (!is_busy || stuck)) continue;
    stuck = stack_of(worker.standstill);
    stuck->is_of_loader_worker = true;
  }
  return stuck;
}

void add_place(const Records& records, const Standstill& loop, StandingRank& rank) {
  rank.stack = stack_of(loop);
  if (loop.is_stopped) return;
  rank.stack.has_left_loop = loop.has_left_loop;
  const StandingThread* thread = thread_in_the_way(loop);
  const std::string_view text = thread == nullptr ? std::string_view{} : thread->stack;
  const pytorch::StandingStack stack = read_standing_stack(text);
  rank.is_paused = stack.saves_checkpoint || loop.pause == Role::checkpoint ||
                   loop.pause == Role::evaluation || loop.pause == Role::compile;
  // The recorder's clock and the source's may differ by a little.
  if (!loop.needs_proof && loop.seen_ns - loop.since_ns > trace::longest_idle_pause_ns / 10 * 9)
    rank.is_paused = false;
  rank.is_in_collective = rank.stack.doing != Doing::holding_gil &&
                          (stack.is_in_collective || stack.is_in_backward ||
                           loop.pause == Role::collective || loop.pause == Role::collective_wait);
  if (!stack.awaits_batch && (loop.pause != Role::loader_wait || !text.empty())) return;
  if (const auto worker = stuck_worker(records.workers)) {
    rank.stack = *worker;
  } else {
    rank.stack.doing = Doing::waiting_for_batch;
  }
}

// Only a damaged clock is so far off that the sum would overflow.
std::int64_t unix_time(const Record& record, std::int64_t time_ns) {
  constexpr std::int64_t latest_ns = (std::int64_t{1} << 62) - 1;
  return std::clamp<std::int64_t>(
      std::clamp(record.source->clock_base_ns, -latest_ns, latest_ns) + time_ns, 0, latest_ns);
}

void add_log(Record record, StandingRank& rank) {
  for (trace::LoggedCollective& call : record.standstill.collectives.calls)
    call.issued_ns = unix_time(record, call.issued_ns);
  rank.log = std::move(record.standstill.collectives);
  rank.has_flight_log = record.standstill.is_flight_record;
}

// A request to end may have come from whoever ended the hang, before this recorder noticed it.
void add_ending(const trace::Source& source, StandingRank& rank) {
  constexpr std::array requests{128 + SIGHUP, 128 + SIGINT, 128 + SIGTERM};
  if (source.is_being_recorded() || trace::read_facts(source).tool != trace::Tool::recorder ||
      std::ranges::count(requests, source.exit_status) > 0) {
    return;
  }
  rank.state = State::exited;
  rank.stack.doing = Doing::exited;
  if (source.exit_status != trace::absent) rank.stack.exit_status = source.exit_status;
}

}  // namespace

Hang::Stack stack_from(std::string_view text) {
  const pytorch::StandingStack read = read_standing_stack(text);
  Hang::Stack stack{.frames = {read.frames.begin(), read.frames.end()}};
  if (read.place.file.empty()) return stack;
  stack.location = fmt::format("{}:{}", read.place.file, read.place.line);
  stack.function = read.place.function;
  return stack;
}

StandingRank read_standing(const trace::Catalog& catalog, std::int64_t number,
                           std::span<const trace::SourceId> sources) {
  StandingRank rank{.rank = number};
  Records records;
  const trace::Source* process = nullptr;
  for (const trace::SourceId id : sources) {
    const trace::Source& source = catalog.sources[id];
    rank.world_size = std::max(rank.world_size, source.world_size);
    if (auto standstill = trace::read_standstill(source))
      records.add({&source, *std::move(standstill)});
    if (trace::kin_of(source) == trace::Kin::none && !trace::is_loader_worker(source) &&
        source.pid != trace::absent) {
      process = &source;
    }
  }
  rank.is_watched = records.loop && !records.loop->standstill.resumed_ns;
  std::optional<Record>& main = rank.is_watched || !records.flight ? records.loop : records.flight;
  if (!main) {
    if (process != nullptr) add_ending(*process, rank);
    return rank;
  }

  const Standstill& standstill = main->standstill;
  rank.state = standstill.resumed_ns ? State::moving : State::standing;
  if (rank.state == State::moving) return rank;
  rank.since_ns = unix_time(*main, standstill.since_ns);
  rank.seen_ns = unix_time(*main, standstill.seen_ns);
  rank.last_step = standstill.last_step;
  rank.needs_proof = standstill.needs_proof && !records.flight;
  rank.groups = trace::read_layout(catalog, sources).groups;
  if (rank.is_watched) add_place(records, standstill, rank);
  const bool lacks_log = standstill.collectives.calls.empty();
  add_log(std::move(lacks_log && records.flight ? *records.flight : *main), rank);
  return rank;
}

bool has_only_flight_records(const trace::Catalog& catalog,
                             std::span<const trace::SourceId> sources) {
  return !sources.empty() && std::ranges::all_of(sources, [&](trace::SourceId id) {
    return trace::is_flight_record(catalog.sources[id]);
  });
}

}  // namespace stepscope::analyzer
