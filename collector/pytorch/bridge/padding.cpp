#include "padding.h"

#include <ATen/core/Tensor.h>
#include <stepscope/probe.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <utility>

#include "storages.h"

namespace stepscope::bridge {
namespace {

constexpr std::int64_t shortest_sequence = 16;
constexpr std::int64_t most_positions = 1 << 20;
// A smaller table is one of segments or types, whose runs are no padding.
constexpr std::int64_t smallest_vocabulary = 16;

std::atomic<bool> loader_counts{false};
std::atomic<std::uint64_t> tensors_seen{0};

// Rows of integers in the host's memory, read without an operator.
class TokenRows {
 public:
  static std::optional<TokenRows> of(const c10::TensorImpl& tensor) {
    if (!tensor.is_cpu() || tensor.layout() != c10::kStrided || tensor.is_nested() ||
        tensor.is_python_dispatch() || tensor.has_symbolic_sizes_strides() || tensor.dim() != 2 ||
        !c10::isIntegralType(c10::typeMetaToScalarType(tensor.dtype()), true))
      return std::nullopt;
    const c10::IntArrayRef sizes = tensor.sizes();
    if (sizes[0] < 1 || sizes[1] < shortest_sequence || tensor.numel() > most_positions)
      return std::nullopt;
    const std::optional<Address> address = address_of(tensor);
    if (!address) return std::nullopt;
    // A storage may have been shrunk under its tensor.
    const std::int64_t last = tensor.storage_offset() + (sizes[0] - 1) * tensor.strides()[0] +
                              (sizes[1] - 1) * tensor.strides()[1];
    if (static_cast<std::size_t>(last + 1) * tensor.itemsize() > tensor.unsafe_storage().nbytes())
      return std::nullopt;
    return TokenRows{tensor};
  }

  std::int64_t at(std::int64_t row, std::int64_t column) const {
    std::int64_t value = 0;
    std::memcpy(&value, data_ + (row * strides_[0] + column * strides_[1]) * item_bytes_,
                item_bytes_);
    return item_bytes_ == 4 ? static_cast<std::int32_t>(value) : value;
  }

  // Positions, a constant and a table of distances are no tokens, whatever runs they have.
  bool is_pattern() const {
    bool counts_up = true;
    bool is_shifted = true;
    for (std::int64_t column = 1; column < length; ++column) {
      counts_up = counts_up && at(0, column) == at(0, column - 1) + 1;
      is_shifted = is_shifted && at(rows > 1 ? 1 : 0, column) == at(0, column - 1);
    }
    return counts_up || is_shifted;
  }

  std::int64_t rows;
  std::int64_t length;

 private:
  explicit TokenRows(const c10::TensorImpl& tensor)
      : rows{tensor.sizes()[0]},
        length{tensor.sizes()[1]},
        strides_{tensor.strides()},
        item_bytes_{static_cast<std::int64_t>(tensor.itemsize())},
        data_{static_cast<const char*>(tensor.unsafe_storage()
                                           .unsafeGetStorageImpl()
                                           ->_mutable_data_ptr_no_checks()
                                           .get()) +
              tensor.storage_offset() * item_bytes_} {}

  c10::IntArrayRef strides_;
  std::int64_t item_bytes_;
  const char* data_;
};

struct TokenCount {
  std::int64_t tokens = 0;
  std::int64_t longest = 0;
  bool has_empty_row = false;
};

// Without a known `pad`, it is the value of the longest run at that end of a row.
TokenCount count_tokens(const TokenRows& batch, bool is_padded_left,
                        std::optional<std::int64_t> pad) {
  const auto from_end = [&](std::int64_t row, std::int64_t place) {
    return batch.at(row, is_padded_left ? place : batch.length - 1 - place);
  };
  const auto run_of = [&](std::int64_t row, std::int64_t value) {
    std::int64_t run = 0;
    while (run < batch.length && from_end(row, run) == value) ++run;
    return run;
  };
  if (!pad) {
    std::pair<std::int64_t, std::int64_t> longest{0, 0};
    for (std::int64_t row = 0; row < batch.rows; ++row)
      longest = std::max(longest, {run_of(row, from_end(row, 0)), from_end(row, 0)});
    if (longest.first < 2) return {batch.rows * batch.length, batch.length};
    pad = longest.second;
  }
  TokenCount count;
  for (std::int64_t row = 0; row < batch.rows; ++row) {
    const std::int64_t tokens = batch.length - run_of(row, *pad);
    count.tokens += tokens;
    count.has_empty_row |= tokens == 0;
    count.longest = std::max(count.longest, tokens);
  }
  return count;
}

// Returns whether the tensor is such a batch.
bool count_padding(const c10::TensorImpl& tensor, std::optional<std::int64_t> pad) {
  const std::optional<TokenRows> batch = TokenRows::of(tensor);
  if (!batch || (!pad && (tensor.itemsize() < 2 || batch->is_pattern()))) return false;
  TokenCount count = count_tokens(*batch, false, pad);
  // In a mask of booleans True may mean padding. That looks like padding on the left, or like a
  // row without tokens.
  const bool is_boolean = tensor.itemsize() == 1;
  if (is_boolean && count.has_empty_row) return false;
  // Labels that are ignored at the start of a row are a prompt, which the model needs.
  if (!is_boolean && pad.value_or(0) >= 0) {
    const TokenCount left = count_tokens(*batch, true, pad);
    if (left.tokens < count.tokens) count = left;
  }
  if (count.tokens == 0) return false;
  using Figure = std::pair<std::string_view, std::int64_t>;
  for (const auto& [name, value] :
       {Figure{"batch.marked", pad.has_value()}, Figure{"batch.rows", batch->rows},
        Figure{"batch.length", batch->length}, Figure{"batch.longest", count.longest},
        Figure{"batch.tokens", count.tokens}}) {
    stepscope_counter(stepscope_site_of(STEPSCOPE_KIND_COUNTER, STEPSCOPE_ROLE_NONE, name.data(),
                                        name.size(), nullptr, 0),
                      static_cast<double>(value));
  }
  return true;
}

bool goes_to_a_gpu(Inputs inputs) {
  return std::any_of(inputs.begin(), inputs.end(), [](const c10::IValue& input) {
    return input.isDevice() && !input.toDevice().is_cpu();
  });
}

}  // namespace

void count_padding_of_operator(std::string_view name, Inputs inputs) {
  const bool looks_up = name == "aten::embedding";
  if ((!looks_up && name != "aten::to") || loader_counts.load(std::memory_order_relaxed)) return;
  if (inputs.size() < 2 || !inputs[0].isTensor() || !inputs[looks_up].isTensor()) return;
  const c10::TensorImpl& first = *inputs[0].unsafeToTensorImpl();
  const c10::TensorImpl& tokens = *inputs[looks_up].unsafeToTensorImpl();
  if (!TokenRows::of(tokens)) return;
  if (looks_up ? first.has_symbolic_sizes_strides() || first.dim() != 2 ||
                     first.sizes()[0] < smallest_vocabulary
               : !goes_to_a_gpu(inputs))
    return;
  // The period is a prime, so that it does not always meet the same tensor of a step.
  const std::uint64_t seen = tensors_seen.fetch_add(1, std::memory_order_relaxed);
  if (seen < 16 || seen % 61 == 0) count_padding(tokens, std::nullopt);
}

// For a new recording, whose batches may come from elsewhere.
extern "C" STEPSCOPE_API void stepscope_bridge_restart_padding() {
  loader_counts = false;
  tensors_seen = 0;
}

// `pad` is the value that marks padding, if `is_known`. Returns whether the tensor was counted.
extern "C" STEPSCOPE_API bool stepscope_bridge_count_padding(const c10::TensorImpl* tensor,
                                                             bool is_known, std::int64_t pad) {
  try {
    const bool has_counted = count_padding(*tensor, is_known ? std::optional{pad} : std::nullopt);
    if (has_counted) loader_counts = true;
    return has_counted;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace stepscope::bridge
