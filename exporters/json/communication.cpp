#include "exporters/json/communication.h"

namespace stepscope::exporters {
namespace {

Json if_matched(const analyzer::CollectiveTime& time, Json value) {
  return time.matched > 0 ? std::move(value) : Json{};
}

Json time_json(const analyzer::CollectiveTime& time) {
  return {{"count", time.count},
          {"total_ns", time.total_ns},
          {"matched", time.matched},
          {"waiting_ns", if_matched(time, time.waiting_ns)},
          {"transfer_ns", if_matched(time, time.transfer_ns)}};
}

Json wait_json(const analyzer::RankCommunication::Wait& wait) {
  return {{"rank", wait.rank}, {"waiting_ns", wait.waiting_ns}};
}

Json collective_json(const analyzer::CollectiveTotal& total) {
  Json json{{"name", total.name}, {"group", or_null(total.group)}, {"bytes", or_null(total.bytes)}};
  json.update(time_json(total));
  return json;
}

}  // namespace

Json communication_json(const analyzer::RankCommunication& rank) {
  Json json = time_json(rank);
  json["waited_for"] = if_matched(rank, array_of(rank.waited_for, wait_json));
  json["kept_waiting_ns"] = if_matched(rank, rank.kept_waiting_ns);
  json["clock_skew_ns"] = or_null(rank.clock_skew_ns);
  return json;
}

Json job_json(const analyzer::JobFigures& job) {
  return {{"world_size", or_null(job.world_size)},
          {"missing_ranks", job.world_size ? Json(job.missing_ranks) : Json{}},
          {"collectives", array_of(job.collectives, collective_json)}};
}

}  // namespace stepscope::exporters
