#include "collector/nvtx/ranges.h"

#include <unordered_map>

#include "collector/nvtx/shared.h"
#include "collector/nvtx/threads.h"

namespace stepscope::nvtx {
namespace {

struct StartedRanges {
  std::unordered_map<nvtxRangeId_t, stepscope_range> spans;
  nvtxRangeId_t last_id = 0;
};

}  // namespace

int push_range(const Domain& domain, stepscope_site site) {
  take_thread_name();
  auto& stack = this_thread_stack(domain);
  // Room is made first, so that a span never begins without a way to end it.
  stack.emplace_back();
  stack.back() = stepscope_begin_loose(site);
  return static_cast<int>(stack.size() - 1);
}

int pop_range(const Domain& domain) {
  take_thread_name();
  auto& stack = this_thread_stack(domain);
  if (stack.empty()) return no_level;
  stepscope_end_loose(stack.back());
  stack.pop_back();
  return static_cast<int>(stack.size());
}

nvtxRangeId_t start_range(stepscope_site site) {
  const stepscope_range span = stepscope_start_range(site);
  const Shared<StartedRanges> started;
  started->spans.emplace(++started->last_id, span);
  return started->last_id;
}

void end_range(nvtxRangeId_t id) {
  const auto range = Shared<StartedRanges>{}->spans.extract(id);
  if (range) stepscope_end_range(range.mapped());
}

void mark(stepscope_site site) {
  take_thread_name();
  stepscope_mark(site);
}

}  // namespace stepscope::nvtx
