#include "exporters/query_output.h"

#include <fmt/format.h>

#include <algorithm>

#include "exporters/json/document.h"
#include "outline/printable.h"

namespace stepscope::exporters {
namespace {

using Value = trace::Query::Value;
using Row = std::vector<Value>;

// One long kernel name must not push the other columns off the screen in every row.
constexpr std::size_t widest_padding = 60;

std::string text_of(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  return "";
}

Json json_of(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return {};
}

std::string csv_field(const Value& value) {
  return std::holds_alternative<std::string>(value) ? csv_text(text_of(value)) : text_of(value);
}

Row header_of(const trace::Query& query) {
  return {query.columns().begin(), query.columns().end()};
}

// A join may give two columns one name, and an object can hold only one of them.
std::vector<std::string> keys_of(const trace::Query& query) {
  std::vector<std::string> keys;
  for (std::string key : query.columns()) {
    while (std::ranges::count(keys, key) > 0) key += '_';
    keys.push_back(key);
  }
  return keys;
}

}  // namespace

std::string csv_text(std::string text) {
  // A spreadsheet would run such a name as a formula.
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (!text.empty() && text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

void write_table(trace::Query& query, std::ostream& out) {
  std::vector<Row> rows{header_of(query)};
  for (Row row; query.next(row);) rows.push_back(row);

  std::vector<std::size_t> widths(query.columns().size());
  std::vector<bool> holds_text(widths.size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::size_t width =
          std::min(outline::width_of(outline::printable(text_of(row[column]))), widest_padding);
      widths[column] = std::max(widths[column], width);
      if (&row != rows.data() && std::holds_alternative<std::string>(row[column]))
        holds_text[column] = true;
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const auto pad = holds_text[column] ? outline::pad_right : outline::pad_left;
      line += pad(outline::printable(text_of(row[column])), widths[column]) + "  ";
    }
    out << line.erase(line.find_last_not_of(' ') + 1) << '\n';
  }
}

void write_csv(trace::Query& query, std::ostream& out) {
  Row row = header_of(query);
  do {
    for (const Value& value : row) out << (&value == row.data() ? "" : ",") << csv_field(value);
    out << '\n';
  } while (query.next(row));
}

void write_json(trace::Query& query, std::ostream& out) {
  const std::vector<std::string> keys = keys_of(query);
  const char* separator = "\n";
  out << '[';
  for (Row row; query.next(row); separator = ",\n") {
    Json object = Json::object();
    for (std::size_t column = 0; column < row.size(); ++column)
      object[keys[column]] = json_of(row[column]);
    out << separator << serialize(object);
  }
  out << "\n]\n";
}

void write_json_arrays(trace::Query& query, std::ostream& out) {
  out << "[\n" << serialize(Json(keys_of(query)));
  for (Row row; query.next(row);) {
    Json array = Json::array();
    for (const Value& value : row) array.push_back(json_of(value));
    out << ",\n" << serialize(array);
  }
  out << "\n]\n";
}

}  // namespace stepscope::exporters
