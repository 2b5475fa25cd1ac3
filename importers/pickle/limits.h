// Bounds on what a pickle may ask of us. docs/inputs/memory.md lists them.
#pragma once

#include <cstddef>
#include <stdexcept>

namespace stepscope::importers::pickle {

struct Limits {
  std::size_t depth = 100;
  std::size_t memo_entries = std::size_t{1} << 27;
  std::size_t text_bytes = std::size_t{8} << 20;
  std::size_t bytes_without_record = std::size_t{16} << 20;
  // Those that wait for their container. Python adds 1,000 at a time, but libtorch a whole list.
  std::size_t pending_values = std::size_t{1} << 25;
  std::size_t values = (std::size_t{1} << 29) - 1;  // All that a Value can index.
};

// Says what the pickle has too much of.
class OverLimit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace stepscope::importers::pickle
