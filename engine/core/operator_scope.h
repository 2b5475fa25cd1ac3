// What the probe and error messages learn about a running operator.
#pragma once

#include <stepscope/probe.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "engine/core/layout.h"

namespace stepscope::engine {

// An operator's name and meaning. It must outlive every graph that the operator is in.
class OperatorName {
 public:
  constexpr OperatorName(std::string_view text, stepscope_role role = STEPSCOPE_ROLE_NONE)
      : text_{text}, role_{role} {}

  std::string_view text() const { return text_; }
  stepscope_role role() const { return role_; }
  stepscope_site site() const;
  stepscope_site backward_site() const;

 private:
  std::string_view text_;
  stepscope_role role_;
  mutable std::atomic<stepscope_site> site_ = 0;
  mutable std::atomic<stepscope_site> backward_site_ = 0;
};

// A span that only groups other operators leaves its cost to them, so that totals count it once.
struct Cost {
  std::int64_t flops = -1;
  std::int64_t bytes = -1;
};

// Marks this thread as being inside an operator.
class OperatorScope {
 public:
  explicit OperatorScope(const OperatorName& name);
  ~OperatorScope();
  OperatorScope(const OperatorScope&) = delete;
  OperatorScope& operator=(const OperatorScope&) = delete;

  bool is_nested() const { return outer_ != nullptr; }
  // All zero unless a span was opened.
  const stepscope_origin& origin() const { return origin_; }

  // Each opens a span that lasts as long as this scope. Call one only while recording.
  void open_span(std::span<const Layout> inputs, Cost cost = {});
  void open_backward_span(const Layout& gradient, const stepscope_origin& forward);

  // The names of this thread's running operators; empty if there is none.
  static std::string_view innermost();
  static std::string_view outermost();

 private:
  void open(stepscope_operator description, std::span<const Layout> inputs);

  const OperatorName& name_;
  const OperatorScope* outer_;
  stepscope_origin origin_{};
  bool has_span_ = false;
};

}  // namespace stepscope::engine
