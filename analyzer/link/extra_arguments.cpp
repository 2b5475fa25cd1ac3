#include "analyzer/link/extra_arguments.h"

#include <simdjson.h>

#include <charconv>

namespace stepscope::analyzer {

ExtraArguments::ExtraArguments(const trace::Catalog& catalog, trace::ArgumentsId id) {
  const std::string_view json = catalog[catalog[id].extra];
  thread_local simdjson::dom::parser parser;
  simdjson::dom::object members;
  if (json.empty() || parser.parse(json.data(), json.size()).get(members)) return;
  for (const auto& [key, value] : members) {
    values_.emplace(key, value.is_string() ? std::string{value.get_string().value_unsafe()}
                                           : simdjson::minify(value));
  }
}

std::string_view ExtraArguments::text(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::string_view{} : found->second;
}

std::optional<std::int64_t> ExtraArguments::integer(std::string_view key) const {
  const std::string_view digits = text(key);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return error == std::errc{} && end == digits.end() ? std::optional{number} : std::nullopt;
}

}  // namespace stepscope::analyzer
