#include "analyzer/ending/departure.h"

#include <ranges>

#include "dialects/pytorch/stacks.h"
#include "trace/model/standstill.h"

namespace stepscope::analyzer {
namespace {

std::string users_frame(std::string_view stack) {
  for (const auto line : std::views::split(stack, '\n')) {
    const std::string_view frame{line.begin(), line.end()};
    if (pytorch::read_frame(frame).code == pytorch::Code::users) return std::string{frame};
  }
  return {};
}

}  // namespace

std::optional<Departure> departure_of(const trace::Source& source) {
  const auto attempt = other_attempt_of(source);
  trace::Ending ending = read_ending(source);
  const bool has_ending = !recording_of(source).empty() || source.exit_status != trace::absent ||
                          (source.pid != trace::absent && !source.finished) || ending.failure;
  if (!has_ending && !attempt) return std::nullopt;
  const bool is_idle = ended_well(source) && !ending.failure && ending.last_stack.empty();
  if (assists(source) && (is_idle || ending.is_unseen)) return std::nullopt;
  ending.last_stack = users_frame(ending.last_stack);
  const auto standstill = read_standstill(source);
  return Departure{.rank = attempt ? attempt->rank : source.rank,
                   .world_size = source.world_size,
                   .attempt = attempt,
                   .host = source.host,
                   .pid = source.pid,
                   .is_launcher = kin_of(source) == trace::Kin::launcher,
                   .assists = assists(source),
                   .loader_worker = loader_worker_of(source).value_or(trace::absent),
                   .stood_still = standstill && !standstill->resumed_ns && !standstill->needs_proof,
                   .is_finished = source.finished,
                   .exit_status = source.exit_status,
                   .clock_base_ns = source.clock_base_ns,
                   .ending = std::move(ending)};
}

}  // namespace stepscope::analyzer
