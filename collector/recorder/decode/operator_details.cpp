#include "collector/recorder/decode/operator_details.h"

#include <algorithm>
#include <array>

#include "collector/recorder/decode/collective_details.h"

namespace stepscope::recorder {
namespace {

void add_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ',';
  list += item;
}

std::string bracketed(const std::string& list) { return '[' + list + ']'; }

struct Input {
  std::uint32_t dtype = 0;
  std::string sizes;  // As JSON.
  std::int64_t last_size = 0;
};

std::optional<Input> take_input(Bytes& inputs) {
  const auto head = take<spool::InputDetail>(inputs);
  if (!head) return std::nullopt;
  Input input{.dtype = head->dtype};
  for (std::uint32_t axis = 0; axis < head->rank; ++axis) {
    const auto size = take<std::int64_t>(inputs);
    if (!size) return std::nullopt;
    add_item(input.sizes, std::to_string(*size));
    input.last_size = *size;
  }
  input.sizes = bracketed(input.sizes);
  return input;
}

// The items of three JSON lists that have one for each input, spelt as in an imported trace.
struct InputLists {
  void add(std::string_view shape, const std::string& dtype, const std::string& value = {}) {
    add_item(shapes, shape);
    add_item(dtypes, '"' + dtype + '"');
    add_item(values, '"' + value + '"');
    has_values |= !value.empty();
  }

  std::string shapes;
  std::string dtypes;
  std::string values;
  bool has_values = false;
};

std::optional<InputLists> list_inputs(std::int64_t count, Bytes inputs) {
  InputLists lists;
  while (count-- > 0) {
    const auto input = take_input(inputs);
    if (!input) return std::nullopt;
    if (input->dtype == STEPSCOPE_DTYPE_SETTING) {
      lists.add("[]", "Scalar", input->sizes);
    } else if (input->dtype == STEPSCOPE_DTYPE_LIST) {
      std::string members;
      for (std::int64_t left = input->last_size; left > 0 && count > 0; --left, --count) {
        const auto member = take_input(inputs);
        if (!member) return std::nullopt;
        add_item(members, member->sizes);
      }
      lists.add(bracketed(members), "TensorList");
    } else {
      lists.add(input->sizes, dtype_name(input->dtype));
    }
  }
  return lists;
}

}  // namespace

std::string dtype_name(std::uint32_t dtype) {
  constexpr std::array names{"",    "f32", "bf16", "f16", "i64", "u8",  "bool",
                             "f64", "i32", "i16",  "i8",  "f8",  "c64", "c128"};
  static_assert(names.size() == STEPSCOPE_DTYPE_C128 + 1);
  return dtype < names.size() ? names[dtype] : "";
}

bool OperatorDetails::describe(trace::Span& span, Bytes tail, trace::Dialect* dialect) {
  Bytes inputs = tail;
  const auto detail = take<spool::OperatorDetail>(inputs);
  if (!detail) return false;
  const auto sequence = static_cast<std::int64_t>(detail->sequence);
  const bool is_label = detail->input_count == spool::OperatorDetail::is_label;
  span.sequence = sequence >= (is_label ? 0 : 1) ? sequence : trace::absent;

  const std::string_view key = as_text(tail.subspan(sizeof detail->sequence));
  const auto* arguments = known_.find(key, [&] { return decode(*detail, inputs); });
  if (arguments == nullptr) return false;
  span.arguments = dialect != nullptr ? dialect->with_costs(*arguments, span.site) : *arguments;
  return true;
}

std::optional<trace::ArgumentsId> OperatorDetails::decode(const spool::OperatorDetail& detail,
                                                          Bytes inputs) {
  if (detail.input_count == spool::OperatorDetail::is_label) {
    return catalog_->intern(trace::Arguments{.bytes = std::max(detail.bytes, trace::absent)});
  }
  if (detail.input_count == spool::CollectiveDetail::is_next) {
    const auto collective = CollectiveDetails::read(inputs);
    if (!collective) return std::nullopt;
    return catalog_->intern(
        collective->arguments((*catalog_)[sites_->name(collective->site)], *catalog_));
  }
  const std::optional<InputLists> lists = list_inputs(detail.input_count, inputs);
  if (!lists) return std::nullopt;
  const std::string extra =
      lists->has_values ? R"({"Concrete Inputs":)" + bracketed(lists->values) + '}' : "";
  return catalog_->intern(trace::Arguments{.shapes = catalog_->intern(bracketed(lists->shapes)),
                                           .dtypes = catalog_->intern(bracketed(lists->dtypes)),
                                           .forward = sites_->name(detail.forward),
                                           .extra = catalog_->intern(extra),
                                           .flops = std::max(detail.flops, trace::absent),
                                           .bytes = std::max(detail.bytes, trace::absent)});
}

}  // namespace stepscope::recorder
