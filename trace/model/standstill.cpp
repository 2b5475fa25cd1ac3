// The entry has a line for the standstill itself, and one for each thread, group and call. A line
// starts with its kind, and tabs divide its fields. In a field, any byte that is not printable
// ASCII is written as in a URL.
#include "trace/model/standstill.h"

#include <charconv>
#include <tuple>

#include "base/parse_number.h"
#include "base/text.h"
#include "trace/model/catalog.h"

namespace stepscope::trace {

template <>
struct Spellings<LoggedCollective::Direction> {
  static constexpr std::array names{"all", "send", "receive"};
};

template <>
struct Spellings<LoggedCollective::Progress> {
  static constexpr std::array names{"", "queued", "started", "done"};
};

namespace {

constexpr const char* key = "standstill";

// Any two numbers that are read can be added or subtracted.
constexpr std::int64_t largest_number = (std::int64_t{1} << 62) - 1;

template <class Row, class Kind>
concept Is = std::same_as<std::remove_const_t<Row>, Kind>;

// These only ever grow at the end.
auto fields_of(Is<Standstill> auto& row) {
  return std::tie(row.is_flight_record, row.since_ns, row.seen_ns, row.resumed_ns, row.last_step,
                  row.slowest_step_ns, row.is_stopped, row.pause, row.needs_proof,
                  row.has_left_loop);
}
auto fields_of(Is<StandingThread> auto& row) {
  return std::tie(row.tid, row.name, row.state, row.holds_gil, row.is_main, row.stack);
}
auto fields_of(Is<GroupProgress> auto& row) { return std::tie(row.group, row.issued, row.done); }
auto fields_of(Is<LoggedCollective> auto& row) {
  return std::tie(row.name, row.group, row.direction, row.peer, row.sequence, row.inputs,
                  row.issued_ns, row.progress, row.stack);
}

void write(std::string& out, std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= ' ' && byte <= '~' && byte != '%') {
      out += letter;
    } else {
      out += {'%', digits[byte / 16], digits[byte % 16]};
    }
  }
}

void write(std::string& out, std::int64_t number) { out += std::to_string(number); }

void write(std::string& out, const std::optional<std::int64_t>& number) {
  if (number) write(out, *number);
}

template <class Enum>
  requires std::is_enum_v<Enum>
void write(std::string& out, Enum value) {
  out += name_of(value);
}

void write_line(std::string& out, std::string_view kind, const auto& row) {
  out += kind;
  std::apply([&](const auto&... field) { ((out += '\t', write(out, field)), ...); },
             fields_of(row));
  out += '\n';
}

bool read(std::string_view text, std::string& field) {
  while (!text.empty()) {
    const std::string_view plain = before(text, "%");
    field += plain;
    text.remove_prefix(plain.size());
    if (!take(text, "%")) break;
    unsigned char byte = 0;
    const std::string_view digits = text.substr(0, 2);
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
      return false;
    field += static_cast<char>(byte);
    text.remove_prefix(2);
  }
  return true;
}

bool read(std::string_view text, std::int64_t& field) {
  const auto number = parse_number<std::int64_t>(text);
  field = number.value_or(0);
  return number && field >= -largest_number && field <= largest_number;
}

bool read(std::string_view text, std::optional<std::int64_t>& field) {
  return text.empty() || read(text, field.emplace());
}

bool read(std::string_view text, bool& field) {
  field = text == "1";
  return field || text == "0";
}

template <class Enum>
  requires std::is_enum_v<Enum>
bool read(std::string_view text, Enum& field) {
  const auto value = from_name<Enum>(text);
  field = value.value_or(Enum{});
  return value.has_value();
}

bool read_line(std::string_view line, auto& row) {
  const auto read_next = [&](auto& field) {
    if (!take(line, "\t")) return false;
    const std::string_view text = before(line, "\t");
    line.remove_prefix(text.size());
    return read(text, field);
  };
  return std::apply([&](auto&... field) { return (read_next(field) && ...); }, fields_of(row));
}

}  // namespace

void note_standstill(Source& source, const Standstill& standstill) {
  std::string text;
  write_line(text, "process", standstill);
  for (const StandingThread& thread : standstill.threads) write_line(text, "thread", thread);
  for (const GroupProgress& group : standstill.collectives.groups) write_line(text, "group", group);
  for (const LoggedCollective& call : standstill.collectives.calls) write_line(text, "call", call);
  source.metadata[key] = std::move(text);
}

bool is_flight_record(const Source& source) {
  const auto format = source.metadata.find("format");
  return format != source.metadata.end() && format->second == "flight-record";
}

void drop_standstill(Source& source) { source.metadata.erase(key); }

// A call that is left out would change who is blamed, so any damage costs the whole entry.
std::optional<Standstill> read_standstill(const Source& source) {
  const auto entry = source.metadata.find(key);
  if (entry == source.metadata.end()) return std::nullopt;
  std::string_view text = entry->second;
  Standstill standstill;
  bool is_whole =
      text.ends_with('\n') && take(text, "process") && read_line(before(text, "\n"), standstill);
  while (is_whole && !(text = after(text, "\n").value_or("")).empty()) {
    std::string_view line = before(text, "\n");
    if (take(line, "thread")) {
      is_whole = read_line(line, standstill.threads.emplace_back());
    } else if (take(line, "group")) {
      is_whole = read_line(line, standstill.collectives.groups.emplace_back());
    } else if (take(line, "call")) {
      is_whole = read_line(line, standstill.collectives.calls.emplace_back());
    }
  }
  if (!is_whole) return std::nullopt;
  return standstill;
}

}  // namespace stepscope::trace
