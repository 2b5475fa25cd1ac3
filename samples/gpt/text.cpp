#include "samples/gpt/text.h"

#include <stepscope/creation.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace samples {

using namespace stepscope;

Excerpts::Excerpts(std::string text, std::int64_t length)
    : text_{std::move(text)}, length_{length} {
  if (std::ssize(text_) <= length) {
    throw std::invalid_argument{
        fmt::format("the text has {} bytes, and needs more than {}", text_.size(), length)};
  }
}

data::Example Excerpts::get(std::int64_t index) const {
  return {.input = bytes_from(index), .target = bytes_from(index + 1)};
}

Tensor Excerpts::bytes_from(std::int64_t start) const {
  Tensor tokens = empty({length_}, {.dtype = DType::i64});
  std::ranges::transform(std::string_view{text_}.substr(start, length_),
                         tokens.mutable_values<std::int64_t>().begin(),
                         [](unsigned char byte) { return byte; });
  return tokens;
}

std::string default_text() {
  return R"(The keeper of the tide mill

The mill stood where the river met the sea, and it worked only when the moon allowed. Twice a day
the tide came in through the gate and filled the pond. Twice a day the keeper shut the gate, waited
for the sea to fall, and let the pond run out under the wheel. In a good week she ground forty sacks.

One spring she ground thirty, and then twenty-six. Her brother said that the stones were worn, so
they lifted the stones and dressed them, which took three days. The next week she ground twenty-five.
Her neighbour said that the wheel was too small, and drew a larger one on the back of a bill. The
keeper thanked him, put the drawing in a drawer, and bought a notebook.

For seven days she wrote down everything, and the time at which it happened: when the gate was shut,
when the wheel began to turn, when the hopper was filled, when the hopper ran dry. She did not write
what she thought. She wrote only what she saw, and on the eighth day she added it up.

The wheel had turned for as many hours as ever. The stones had ground as fast as ever, whenever there
was grain between them. But for one hour in three there had been no grain between them, because the
boy who carried it was on the stairs. The hoist had broken in the winter. He had told nobody, and had
been bringing up every sack on his back.

A new rope cost less than the notebook. The next week she ground forty-one sacks, and the boy sat in
the sun. She kept the drawing of the larger wheel, because it was a good drawing, and she kept on
writing down the times, because the tide is never the same twice and neither is a mill.
)";
}

}  // namespace samples
