#include "importers/pickle/value_stack.h"

namespace stepscope::importers::pickle {

void ValueStack::push(Value value) {
  if (const std::size_t most = document_.limits().pending_values; values_.size() >= most)
    throw OverLimit{"has more than " + std::to_string(most) + " values outside any container"};
  values_.push_back(value);
}

void ValueStack::mark() {
  if (const std::size_t most = document_.limits().depth; marks_.size() >= most)
    throw OverLimit{"nests more than " + std::to_string(most) + " deep"};
  marks_.push_back(values_.size());
}

std::size_t ValueStack::start_of_last(std::size_t count) const {
  if (values_.size() - floor() < count) throw Malformed{};
  return values_.size() - count;
}

std::size_t ValueStack::pop_mark() {
  if (marks_.empty()) throw Malformed{};
  const std::size_t start = marks_.back();
  marks_.pop_back();
  return start;
}

void ValueStack::collect_from(std::size_t start, Type type) {
  if (type == Type::dict && (values_.size() - start) % 2 != 0) throw Malformed{};
  const Value container = document_.add_container(type);
  move_into(container, start);
  push(container);
}

Value ValueStack::append_from(std::size_t start, Type type) {
  if (start <= floor() || type_of(values_[start - 1]) != type ||
      (type == Type::dict && (values_.size() - start) % 2 != 0)) {
    throw Malformed{};
  }
  move_into(values_[start - 1], start);
  return values_.back();
}

void ValueStack::move_into(Value target, std::size_t start) {
  document_.append(target, std::span{values_}.subspan(start));
  drop_from(start);
}

Value ValueStack::close_all() {
  // More items may have been about to follow. A dict gets all its keys at once.
  if (!values_.empty() && is_container(values_.back()) &&
      (type_of(values_.back()) == Type::list || document_.contents_id(values_.back()) == 0)) {
    document_.mark_partial(values_.back());
  }
  while (!marks_.empty()) close_marked(pop_mark());
  close_unmarked(0);
  return values_.empty() ? Value::none : values_.front();
}

void ValueStack::close_marked(std::size_t start) {
  // A tuple's items have no container below them.
  if (start <= floor() || !is_container(values_[start - 1])) {
    drop_from(start);
    return;
  }
  const Value target = values_[start - 1];
  if (type_of(target) == Type::dict) {
    // What stands in a key's place and is no text belongs to the value before it.
    std::size_t key = start + 2;
    while (key < values_.size() && type_of(values_[key]) == Type::text) key += 2;
    close_unmarked(key - 1);
    drop_from(values_.size() - (values_.size() - start) % 2);
  }
  document_.mark_partial(target);
  move_into(target, start);
}

// Python writes no mark for a list of one item, or a dict of one key.
void ValueStack::close_unmarked(std::size_t start) {
  while (values_.size() > start + 1) {
    const std::size_t last = values_.size() - 1;
    const std::size_t first = type_of(values_[last - 1]) == Type::text ? last - 1 : last;
    if (first > start && type_of(values_[first - 1]) == (first == last ? Type::list : Type::dict)) {
      document_.mark_partial(values_[first - 1]);
      move_into(values_[first - 1], first);
    } else {
      drop_from(last);
    }
  }
}

}  // namespace stepscope::importers::pickle
