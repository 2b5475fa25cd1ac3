#include "importers/json/value.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "base/parse_number.h"
#include "importers/json/scan.h"

namespace stepscope::importers::json {
namespace {

// Nearly every number of a trace. So few digits cannot overflow, which spares a check for each.
std::optional<std::int64_t> plain_digits(std::string_view text) {
  if (text.empty() || text.size() > 18) return std::nullopt;
  std::int64_t number = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9') return std::nullopt;
    number = 10 * number + (digit - '0');
  }
  return number;
}

// Whether it is plainly valid JSON with no space to take out, as most keys and values are.
bool is_compact(std::string_view raw) {
  if (raw.size() < 2 || raw.front() != '"' || raw.back() != '"')
    return plain_digits(raw) && (raw.size() == 1 || raw.front() != '0');
  return std::ranges::all_of(raw.substr(1, raw.size() - 2), [](char each) {
    return each >= ' ' && each <= '~' && each != '"' && each != '\\';
  });
}

// Digits, with or without a point. Decimals past the third are rounded.
std::optional<std::int64_t> plain_thousandths(std::string_view text) {
  constexpr std::int64_t largest_whole = 9'000'000'000'000'000;
  const std::size_t point = text.find('.');
  std::optional<std::int64_t> whole = plain_digits(text.substr(0, point));
  if (!whole) whole = parse_number<std::int64_t>(text.substr(0, point));
  if (!whole || *whole > largest_whole || *whole < -largest_whole) return std::nullopt;
  if (point == std::string_view::npos) return *whole * 1000;

  std::int64_t ten_thousandths = 0;
  std::int64_t weight = 1000;
  for (const char digit : text.substr(point + 1)) {
    if (digit < '0' || digit > '9') return std::nullopt;
    ten_thousandths += (digit - '0') * weight;
    weight /= 10;
  }
  const std::int64_t fraction = (ten_thousandths + 5) / 10;
  return *whole * 1000 + (text.starts_with('-') ? -fraction : fraction);
}

simdjson::simdjson_result<simdjson::dom::element> parse(std::string_view raw) {
  thread_local simdjson::dom::parser parser;
  return parser.parse(raw.data(), raw.size());
}

// The keys and values directly inside an array or an object, in order.
std::vector<Value> children(std::string_view container) {
  std::vector<Value> found;
  for (std::string_view rest = container; !rest.empty();) {
    rest = without_leading_space(rest.substr(1));  // Past a bracket, a comma or a colon.
    const Extent extent = measure_value(rest);
    if (extent.size == 0) break;
    found.emplace_back(rest.substr(0, extent.size));
    rest = without_leading_space(rest.substr(extent.size));
  }
  return found;
}

}  // namespace

std::optional<std::int64_t> Value::integer() const {
  if (const auto digits = plain_digits(raw_)) return digits;
  if (const auto plain = parse_number<std::int64_t>(unquoted())) return plain;
  // A tool that rewrote the file may have made it 7.0 or 1e3.
  const auto number = parse_number<long double>(unquoted());
  if (!number || !(std::abs(*number) < 9e18L) || std::trunc(*number) != *number)
    return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<double> Value::real() const { return parse_number<double>(unquoted()); }

std::optional<std::int64_t> Value::thousandths() const {
  if (const auto exact = plain_thousandths(unquoted())) return exact;
  const auto with_exponent = parse_number<long double>(unquoted());
  if (!with_exponent || !(std::abs(*with_exponent) < 9e15L)) return std::nullopt;
  return std::llround(*with_exponent * 1000);
}

std::string Value::text() const {
  if (raw_ == "null") return {};
  std::string_view content = unquoted();
  if (is_string() && content.find('\\') != std::string_view::npos) {
    std::string_view unescaped;
    if (parse(raw_).get(unescaped) == simdjson::SUCCESS) content = unescaped;
  }
  return std::string{content};
}

std::string Value::compact() const {
  if (is_compact(raw_)) return std::string{raw_};
  if (raw_.empty() || parse(raw_).error() != simdjson::SUCCESS) return quote(unquoted());
  std::string compacted(raw_.size() + simdjson::SIMDJSON_PADDING, ' ');
  std::size_t size = 0;
  if (simdjson::minify(raw_.data(), raw_.size(), compacted.data(), size) != simdjson::SUCCESS) {
    return quote(unquoted());
  }
  compacted.resize(size);
  return compacted;
}

std::vector<Value> Value::elements() const {
  return raw_.starts_with('[') ? children(raw_) : std::vector<Value>{};
}

std::vector<Member> Value::members() const {
  if (!raw_.starts_with('{')) return {};
  const std::vector<Value> parts = children(raw_);
  std::vector<Member> found;
  for (std::size_t index = 0; index + 1 < parts.size(); index += 2) {
    found.push_back({parts[index].unquoted(), parts[index + 1]});
  }
  return found;
}

Value Value::operator[](std::string_view key) const {
  for (const Member& member : members()) {
    if (member.key == key) return member.value;
  }
  return {};
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) append_as_json(character, quoted);
  return quoted + '"';
}

}  // namespace stepscope::importers::json
