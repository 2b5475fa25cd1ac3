#include "collector/recorder/decode/collective_details.h"

#include <stepscope/collectives.h>

#include <array>

#include "collector/recorder/decode/operator_details.h"

namespace stepscope::recorder {
namespace {

constexpr std::int64_t most_elements = std::int64_t{1} << 56;

// 0 if it is not known.
std::int64_t bytes_of_element(std::uint32_t dtype) {
  constexpr std::array sizes{0, 4, 2, 2, 8, 1, 1, 8, 4, 2, 1, 1, 8, 16};
  static_assert(sizes.size() == STEPSCOPE_DTYPE_C128 + 1);
  return dtype < sizes.size() ? sizes[dtype] : 0;
}

std::string json_text(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') json += '\\';
    json += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return json + '"';
}

}  // namespace

std::optional<CollectiveDetails> CollectiveDetails::read(Bytes tail) {
  const auto detail = take<spool::CollectiveDetail>(tail);
  if (!detail || detail->group_bytes > tail.size() || detail->input_elements > most_elements ||
      detail->direction > STEPSCOPE_DIRECTION_RECEIVE)
    return std::nullopt;
  return CollectiveDetails{*detail, as_text(tail.first(detail->group_bytes))};
}

trace::Arguments CollectiveDetails::arguments(std::string_view name,
                                              trace::Catalog& catalog) const {
  std::string extra = R"({"numbered":true,"Collective name":)" + json_text(name) +
                      R"(,"Process Group Name":)" + json_text(group);
  const auto add = [&](std::string_view key, std::int64_t number) {
    if (number >= 0) extra += ',' + json_text(key) + ':' + std::to_string(number);
  };
  add("Group size", group_size);
  add("Rank", place);
  if (direction != STEPSCOPE_DIRECTION_ALL)
    add(direction == STEPSCOPE_DIRECTION_SEND ? "Dst Rank" : "Src Rank", peer_place);
  add("In msg nelems", input_elements);
  add("Out msg nelems", output_elements);
  const std::int64_t element_bytes = bytes_of_element(dtype);
  if (element_bytes > 0) extra += R"(,"dtype":)" + json_text(dtype_name(dtype));
  const bool has_size = input_elements == 0 || (input_elements > 0 && element_bytes > 0);
  return {.extra = catalog.intern(extra + '}'),
          .bytes = has_size ? input_elements * element_bytes : trace::absent};
}

std::string CollectiveDetails::inputs() const {
  return input_elements > 0 ? dtype_name(dtype) + '[' + std::to_string(input_elements) + ']' : "";
}

}  // namespace stepscope::recorder
