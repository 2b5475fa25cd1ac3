#include "importers/flight/importer.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "base/parse_number.h"
#include "base/text.h"
#include "dialects/pytorch/standing_stack.h"
#include "importers/flight/limits.h"
#include "importers/flight/standstill.h"
#include "importers/foreign_file.h"
#include "importers/json/scan.h"
#include "importers/pickle/reader.h"
#include "importers/rank_in_name.h"
#include "trace/model/job_layout.h"

namespace stepscope::importers {
namespace {

using pickle::Ending;
using pickle::Value;
using trace::HealthCause;

constexpr auto first_keys =
    std::to_array<std::string_view>({"version", "entries", "pg_config", "pg_status",
                                     "comm_lib_version", "nccl_version", "nccl_comm_state"});
constexpr auto own_keys = std::to_array<std::string_view>(
    {"pg_config", "pg_status", "profiling_name", "seq_id", "nccl_comm_state"});

// NOLINTNEXTLINE(misc-no-recursion): the parser has bounded the depth.
Value add_json(simdjson::dom::element json, pickle::Document& document) {
  using enum simdjson::dom::element_type;
  std::vector<Value> parts;
  switch (json.type()) {
    case STRING: return document.add_text(json.get_string().value());
    case INT64: return document.add_integer(json.get_int64().value());
    case DOUBLE: {
      // Tools that know only one type of number write 8.0 for 8.
      const double number = json.get_double().value();
      if (std::abs(number) >= static_cast<double>(flight::largest_number)) return Value::none;
      return document.add_integer(std::llround(number));
    }
    case BOOL: return document.add_integer(json.get_bool().value() ? 1 : 0);
    case ARRAY:
      for (const simdjson::dom::element item : simdjson::dom::array{json})
        parts.push_back(add_json(item, document));
      break;
    case OBJECT:
      for (const auto [key, value] : simdjson::dom::object{json})
        parts.insert(parts.end(), {document.add_text(key), add_json(value, document)});
      break;
    default: return Value::none;
  }
  const Value container =
      document.add_container(json.is_array() ? pickle::Type::list : pickle::Type::dict);
  document.append(container, parts);
  return container;
}

pickle::Outcome read_json(InputStream& input, pickle::Document& document) {
  std::string text;
  std::vector<char> block(std::size_t{1} << 16);
  while (const std::size_t size = input.read(block)) {
    if (text.size() + size > flight::most_json_bytes)
      throw pickle::OverLimit{"has more than " + std::to_string(flight::most_json_bytes) +
                              " bytes of JSON"};
    text.append(block.data(), size);
  }
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.parse(text).get(root) != simdjson::SUCCESS) return {.ending = Ending::damaged};
  return {.root = add_json(root, document)};
}

// Each group that a dump lists has the dump's own rank in it.
std::vector<std::int64_t> possible_ranks(const flight::Dump& dump) {
  std::optional<std::vector<std::int64_t>> common;
  for (const flight::Group& group : dump.groups | std::views::values) {
    if (group.ranks.empty()) continue;
    const trace::RankSet members{group.ranks};
    if (!common) common = members.all();
    std::erase_if(*common, [&](std::int64_t rank) { return !members.contains(rank); });
  }
  // A route begins with the sender's or the receiver's own place in the group.
  for (const flight::Entry& entry : dump.entries) {
    const auto place =
        parse_number<std::size_t>(entry.route.substr(0, entry.route.find_first_of("-<")));
    const auto group = dump.groups.find(entry.group);
    if (place && group != dump.groups.end() && *place < group->second.ranks.size())
      return {group->second.ranks[*place]};
  }
  return common.value_or(std::vector<std::int64_t>{});
}

void set_rank(const std::filesystem::path& path, const std::vector<std::int64_t>& possible,
              trace::Source& source) {
  const std::optional<std::int64_t> named = rank_of_flight_record(path);
  if (named && (possible.empty() || std::ranges::count(possible, *named) > 0)) {
    source.rank = *named;
    return;
  }
  source.rank = possible.empty() ? 0 : possible.front();
  source.note(HealthCause::rank_guessed, possible.size() != 1,
              source.name + " names no rank, and is taken for rank " + std::to_string(source.rank) +
                  "; a file name that ends in 3 would choose rank 3");
}

void add_groups(const flight::Dump& dump, trace::Source& source) {
  for (const auto& [name, group] : dump.groups) {
    const std::string description = group.description == "undefined" ? "" : group.description;
    trace::note_group(source, {name, description, trace::RankSet{group.ranks}});
    if (name == pytorch::default_group && !group.ranks.empty())
      source.world_size = std::ssize(group.ranks);
  }
}

trace::Source read_source(InputStream& input) {
  pickle::Document document;
  const pickle::Outcome outcome = pickle::has_header(input.head())
                                      ? pickle::read(input, flight::record_keys(document), document)
                                      : read_json(input, document);
  if (outcome.ending == Ending::over_limit) throw pickle::OverLimit{outcome.limit};
  if (outcome.ending == Ending::python_object)
    throw ForeignFile{input.path(),
                      "this pickle holds Python objects, and a flight record is only data"};
  const bool is_whole = outcome.ending == Ending::whole;
  if (is_whole && !flight::is_dump(document, outcome.root))
    throw ForeignFile{input.path(), "this holds other data than a flight record"};

  trace::Source source{.name = input.path().string(),
                       .framework = "pytorch",
                       .metadata = {{"format", "flight-record"}}};
  // The latest entries come last, so a part would make its rank seem to be behind.
  source.note(HealthCause::file_cut_off, !is_whole,
              source.name + " is cut off or damaged, so it does not tell where its rank is");
  flight::Dump dump = is_whole ? flight::read_dump(document, outcome.root) : flight::Dump{};
  set_rank(input.path(), possible_ranks(dump), source);
  add_groups(dump, source);
  if (is_whole) trace::note_standstill(source, flight::standstill_of(std::move(dump), document));
  return source;
}

}  // namespace

bool is_flight_record(std::string_view head) {
  // Room for a pickle's header, a frame, a dict and a mark.
  constexpr std::size_t latest_first_key = 20;
  const bool is_pickle = pickle::has_header(head);
  std::string_view json = json::without_leading_space(head);
  if (!is_pickle && !take(json, "{")) return false;
  const auto is_first = [&](std::string_view key) {
    return is_pickle ? head.find(key) <= latest_first_key
                     : json::without_leading_space(json).starts_with('"' + std::string{key} + '"');
  };
  const auto is_there = [&](std::string_view key) { return contains(head, key); };
  // The first entry's stack may fill all of the head.
  return std::ranges::any_of(first_keys, is_first) && !is_there("traceEvents") &&
         (std::ranges::any_of(own_keys, is_there) || (is_first("entries") && is_there("frames")));
}

std::optional<std::int64_t> rank_of_flight_record(const std::filesystem::path& path) {
  std::optional<std::int64_t> rank = rank_in_name(path);
  if (!rank) {
    constexpr std::string_view digits = "0123456789";
    const std::string name = path.filename();
    const std::string_view start = std::string_view{name}.substr(0, name.find_last_of(digits) + 1);
    rank = parse_number<std::int64_t>(start.substr(start.find_last_not_of(digits) + 1));
  }
  return rank < trace::RankSet::most_ranks ? rank : std::nullopt;
}

void import_flight_record(InputStream& input, trace::Sink& sink) try {
  sink.catalog().sources.add(read_source(input));
} catch (const pickle::OverLimit& limit) {
  throw Error{input.path(), std::string{"this flight record "} + limit.what()};
}

}  // namespace stepscope::importers
