// What makes folded samples fewer once wider cells no longer do. Both take rows in order of their
// start, with Unix times, and leave it to another folding to add up those that have become alike.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/model/catalog.h"
#include "trace/store/stacks/stack_fold.h"

namespace stepscope::trace {

// The texts of some stacks and of all their callers, under ids of its own. Id 0 is the empty stack.
class StackTexts {
 public:
  TextId add(std::string_view text);
  std::string_view operator[](TextId id) const { return nodes_[static_cast<std::size_t>(id)].text; }

  // Gives the rows of the rarest stacks their callers' instead, until the texts that rows have take
  // no more than so many bytes. A stack counts by its share of each cell and each kind of thread,
  // so neither the long past nor many idle workers outvote what the loop does now. It also counts
  // by its share of the growth of memory.
  void keep_within(std::int64_t most_bytes, std::span<StackFold::Row> rows,
                   const Catalog& catalog) const;

 private:
  struct Node {
    std::string_view text;
    std::size_t caller = 0;  // Always an earlier one.
  };

  std::vector<double> shares_of(std::span<const StackFold::Row> rows, const Catalog& catalog) const;

  std::deque<std::string> storage_;
  std::vector<Node> nodes_{1};
  std::unordered_map<std::string_view, std::size_t> ids_{{"", 0}};
};

// A loader starts new workers for each epoch. Within a cell, a thread takes over the rows of later
// threads of its rank and kind. Those that ran side by side stay apart, so that a row never stands
// for more time than it lasts.
void join_threads(std::span<StackFold::Row> rows, const Catalog& catalog,
                  const std::function<bool(ThreadId)>& may_join);

}  // namespace stepscope::trace
