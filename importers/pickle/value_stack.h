#pragma once

#include <exception>
#include <span>
#include <vector>

#include "importers/pickle/document.h"

namespace stepscope::importers::pickle {

// The pickle's instructions make no sense.
class Malformed : public std::exception {};

// The values that wait for their container, in runs that each begin at a mark.
class ValueStack {
 public:
  explicit ValueStack(Document& document) : document_{document} {}

  void push(Value value);
  void mark();
  Value top() const { return values_[start_of_last(1)]; }

  // Positions, for the functions below.
  std::size_t start_of_last(std::size_t count) const;
  std::size_t pop_mark();

  void drop_from(std::size_t start) { values_.resize(start); }
  // Replaces the values with a new container of them.
  void collect_from(std::size_t start, Type type);
  // Moves the values into the container below them, and returns that.
  Value append_from(std::size_t start, Type type);

  // For a pickle that stops short: puts what waits into its containers, marks those as partial,
  // and returns the outermost.
  Value close_all();

 private:
  std::size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }
  void move_into(Value target, std::size_t start);
  void close_marked(std::size_t start);
  void close_unmarked(std::size_t start);

  Document& document_;
  std::vector<Value> values_;
  std::vector<std::size_t> marks_;
};

}  // namespace stepscope::importers::pickle
