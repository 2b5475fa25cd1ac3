#include "collector/recorder/operator_details.h"

#include <algorithm>
#include <array>

namespace stepscope::recorder {
namespace {

std::string_view dtype_name(std::uint32_t dtype) {
  constexpr std::array names{"", "f32", "bf16", "f16", "i64", "u8", "bool", "f64", "i32"};
  static_assert(names.size() == STEPSCOPE_DTYPE_I32 + 1);
  return dtype < names.size() ? names[dtype] : "";
}

void add_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ',';
  list += item;
}

std::string bracketed(const std::string& list) { return '[' + list + ']'; }

}  // namespace

bool OperatorDetails::describe(trace::Span& span, Bytes tail) {
  Bytes inputs = tail;
  const auto detail = take<spool::OperatorDetail>(inputs);
  if (!detail) return false;
  const auto sequence = static_cast<std::int64_t>(detail->sequence);
  const bool is_label = detail->input_count == spool::OperatorDetail::is_label;
  span.sequence = sequence >= (is_label ? 0 : 1) ? sequence : trace::absent;

  const std::string_view key = as_text(tail.subspan(sizeof detail->sequence));
  const auto arguments = known_.find(key, [&] { return decode(*detail, inputs); });
  if (arguments) span.arguments = *arguments;
  return arguments.has_value();
}

std::optional<trace::ArgumentsId> OperatorDetails::decode(const spool::OperatorDetail& detail,
                                                          Bytes inputs) {
  if (detail.input_count == spool::OperatorDetail::is_label) {
    return catalog_->intern(trace::Arguments{.bytes = std::max(detail.bytes, trace::absent)});
  }
  std::string shapes;
  std::string dtypes;
  for (std::uint32_t index = 0; index < detail.input_count; ++index) {
    const auto input = take<spool::InputDetail>(inputs);
    if (!input) return std::nullopt;
    std::string sizes;
    for (std::uint32_t axis = 0; axis < input->rank; ++axis) {
      const auto size = take<std::int64_t>(inputs);
      if (!size) return std::nullopt;
      add_item(sizes, std::to_string(*size));
    }
    add_item(shapes, bracketed(sizes));
    add_item(dtypes, '"' + std::string{dtype_name(input->dtype)} + '"');
  }
  return catalog_->intern(trace::Arguments{.shapes = catalog_->intern(bracketed(shapes)),
                                           .dtypes = catalog_->intern(bracketed(dtypes)),
                                           .forward = sites_->name(detail.forward),
                                           .flops = std::max(detail.flops, trace::absent),
                                           .bytes = std::max(detail.bytes, trace::absent)});
}

}  // namespace stepscope::recorder
