// The training loop is the main thread with those that it hands its work to and waits for. They
// take turns, so they are treated as one.
#include <algorithm>

#include "analyzer/link/passes.h"

namespace stepscope::analyzer {
namespace {

using trace::Role;

struct ThreadSigns {
  bool trains = false;  // It shows a part of a training step.
  bool helps = false;   // It runs a backward pass, or launches compute.
  bool serves = false;  // It makes batches or runs collectives.
  std::int64_t spans = 0;
};

std::vector<ThreadSigns> read_signs(const LinkedRank& rank) {
  std::vector<ThreadSigns> threads(rank.catalog.threads.size());
  const auto signs_of = [&](const trace::Span& span) -> ThreadSigns& {
    return threads[static_cast<std::size_t>(span.thread)];
  };
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    const trace::Site& site = rank.site(span);
    ThreadSigns& signs = signs_of(span);
    signs.trains |= site.role == Role::optimizer_step || site.role == Role::backward_pass ||
                    site.role == Role::zero_grad || site.role == Role::collective_wait;
    signs.helps |= site.kind == trace::Kind::backward;
    signs.serves |= rank.nesting.parent[index] == no_span &&
                    (site.role == Role::loader_work || site.role == Role::collective);
    signs.spans += trace::is_operation(site.kind) || site.role != Role::none;
  }
  for (const GpuIndex at : rank.work_by_issue) {
    const trace::Site& site = rank.site(rank.events.gpu[at]);
    const SpanIndex call = rank.launches[at].call;
    if (call != no_span && site.kind == trace::Kind::kernel && site.role != Role::collective) {
      signs_of(rank.events.spans[call]).helps = true;
    }
  }
  return threads;
}

}  // namespace

std::vector<bool> find_loop_threads(const LinkedRank& rank) {
  const std::vector<ThreadSigns> threads = read_signs(rank);
  std::vector<bool> in_loop(threads.size());
  for (std::size_t at = 0; at < threads.size(); ++at) {
    in_loop[at] = threads[at].trains || threads[at].helps;
  }
  if (threads.empty() || std::ranges::any_of(threads, &ThreadSigns::trains)) return in_loop;
  const auto main = std::ranges::max_element(threads, {}, [](const ThreadSigns& signs) {
    return std::tuple{signs.spans > 0, !signs.serves || signs.helps, signs.spans};
  });
  in_loop[main - threads.begin()] = true;
  return in_loop;
}

}  // namespace stepscope::analyzer
