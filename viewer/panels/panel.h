#pragma once

#include <memory>

#include "viewer/model/focus.h"

namespace stepscope::viewer {

// The content of one tab, for one document.
class Panel {
 public:
  virtual ~Panel() = default;

  // Fills the room that is left in the window.
  virtual void draw() = 0;
  // Whether it needs another frame even if no input comes.
  virtual bool is_moving() const { return false; }
  // What Ctrl+C copies.
  virtual std::string as_text() const = 0;
};

std::unique_ptr<Panel> make_overview_panel(Focus& focus);
std::unique_ptr<Panel> make_timeline_panel(Focus& focus);
std::unique_ptr<Panel> make_memory_panel(Focus& focus);
std::unique_ptr<Panel> make_operators_panel(Focus& focus);
std::unique_ptr<Panel> make_python_panel(Focus& focus);
std::unique_ptr<Panel> make_compiles_panel(Focus& focus);
std::unique_ptr<Panel> make_ranks_panel(Focus& focus);
std::unique_ptr<Panel> make_compare_panel(Focus& focus);

// A value that is made anew only when what it depends on has changed.
template <class Key, class Value>
class Cached {
 public:
  Value& get(const Key& key, auto&& make) {
    if (!value_ || key_ != key) {
      value_.emplace(make());
      key_ = key;
    }
    return *value_;
  }
  // The last that was made, or null.
  const Value* last() const { return value_ ? &*value_ : nullptr; }

 private:
  Key key_{};
  std::optional<Value> value_;
};

}  // namespace stepscope::viewer
