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
  json["ranks"] = or_null(total.ranks);
  json["axis"] = total.axis == analyzer::Axis::unknown ? Json{} : Json(trace::name_of(total.axis));
  json["bus_bytes_per_second"] = or_null(total.bus_bytes_per_second);
  return json;
}

Json dimension_json(const analyzer::Dimension& dimension) {
  return {{"axis", trace::name_of(dimension.axis)},
          {"size", dimension.size},
          {"sharded", dimension.is_sharded},
          {"inferred", dimension.is_inferred},
          {"groups", dimension.groups}};
}

}  // namespace

Json communication_json(const analyzer::RankCommunication& rank) {
  Json json = time_json(rank);
  json["waited_for"] = if_matched(rank, array_of(rank.waited_for, wait_json));
  json["kept_waiting_ns"] = if_matched(rank, rank.kept_waiting_ns);
  json["caused_waiting_ns"] = if_matched(rank, rank.caused_waiting_ns);
  json["unexplained_ns"] = rank.unexplained_ns;
  json["host"] = or_null(rank.host);
  json["clock_skew_ns"] = or_null(rank.clock_skew_ns);
  return json;
}

Json job_json(const analyzer::JobFigures& job) {
  return {{"world_size", or_null(job.world_size)},
          {"missing_ranks", job.world_size ? Json(job.missing_ranks) : Json{}},
          {"hosts", job.hosts},
          {"shape", array_of(job.shape, dimension_json)},
          {"lacks", job.lacks},
          {"collectives", array_of(job.collectives, collective_json)}};
}

}  // namespace stepscope::exporters
