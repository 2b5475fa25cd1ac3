#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::importers::json {

struct Member;

// The text of one JSON value, converted only when asked. Traces write the same field as a number
// here and as a string there, so numbers are also read from inside quotes.
class Value {
 public:
  Value() = default;
  explicit Value(std::string_view raw) : raw_{raw} {}

  std::string_view raw() const { return raw_; }
  bool is_string() const { return raw_.size() >= 2 && raw_.front() == '"'; }

  std::optional<std::int64_t> integer() const;
  std::optional<double> real() const;
  // The number times 1000, exactly: microseconds since 1970 with decimals do not fit a double.
  std::optional<std::int64_t> thousandths() const;

  // A string's content, nothing for null, or any other value as it is written.
  std::string text() const;
  // Valid JSON with no spaces. What is not JSON, such as `inf`, becomes a string.
  std::string compact() const;

  // These are empty for a value of another type.
  std::vector<Value> elements() const;
  std::vector<Member> members() const;
  Value operator[](std::string_view key) const;

 private:
  std::string_view unquoted() const { return is_string() ? raw_.substr(1, raw_.size() - 2) : raw_; }

  std::string_view raw_;
};

struct Member {
  std::string_view key;  // As it is written, without its quotes.
  Value value;
};

// `text` as a JSON string.
std::string quote(std::string_view text);

}  // namespace stepscope::importers::json
