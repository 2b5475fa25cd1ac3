#include "engine/core/operator_scope.h"

#include <stepscope/probe.hpp>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/probe_dtype.h"

namespace stepscope::engine {
namespace {

thread_local const OperatorScope* current = nullptr;

stepscope_tensor describe(const Layout& layout) {
  return {.sizes = layout.shape.data(),
          .rank = static_cast<std::uint32_t>(layout.rank()),
          .dtype = probe_dtype(layout.dtype)};
}

// Threads that race here all get the same site.
template <class Make>
stepscope_site cached(std::atomic<stepscope_site>& slot, Make make) {
  stepscope_site site = slot.load(std::memory_order_acquire);
  if (site == 0) {
    site = make();
    slot.store(site, std::memory_order_release);
  }
  return site;
}

}  // namespace

stepscope_site OperatorName::site() const {
  return cached(site_, [this] { return site_of(text_, STEPSCOPE_KIND_OPERATOR, role_); });
}

stepscope_site OperatorName::backward_site() const {
  return cached(backward_site_, [this] {
    const char* const suffix = text_.ends_with('_') ? "backward" : "_backward";
    return site_of(std::string{text_} + suffix, STEPSCOPE_KIND_BACKWARD);
  });
}

OperatorScope::OperatorScope(const OperatorName& name)
    : name_{name}, outer_{std::exchange(current, this)} {}

OperatorScope::~OperatorScope() {
  if (has_span_) stepscope_end();
  current = outer_;
}

void OperatorScope::open_span(std::span<const Layout> inputs, Cost cost) {
  open({.site = name_.site(), .flops = cost.flops, .bytes = cost.bytes}, inputs);
}

void OperatorScope::open_backward_span(const Layout& gradient, const stepscope_origin& forward) {
  open({.site = name_.backward_site(), .flops = -1, .bytes = -1, .forward = &forward},
       {&gradient, 1});
}

void OperatorScope::open(stepscope_operator description, std::span<const Layout> inputs) {
  std::array<stepscope_tensor, 6> few;
  std::vector<stepscope_tensor> many(inputs.size() > few.size() ? inputs.size() : 0);
  stepscope_tensor* next = many.empty() ? few.data() : many.data();
  description.inputs = next;
  description.input_count = static_cast<std::uint32_t>(inputs.size());
  for (const Layout& input : inputs) *next++ = describe(input);
  origin_ = stepscope_begin_operator(&description);
  has_span_ = true;
}

std::string_view OperatorScope::innermost() { return current ? current->name_.text() : ""; }

std::string_view OperatorScope::outermost() {
  const OperatorScope* scope = current;
  while (scope && scope->outer_) scope = scope->outer_;
  return scope ? scope->name_.text() : "";
}

}  // namespace stepscope::engine
