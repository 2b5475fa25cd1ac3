#include "analyzer/evidence/attention.h"

#include <algorithm>
#include <optional>

namespace stepscope::analyzer {
namespace {

// Two products of the same FLOPs differ by no more than this in time.
constexpr std::int64_t most_time_ratio = 6;
// A written-out softmax with masks and a position bias stays below this.
constexpr std::size_t longest_run = 48;

bool has(Tasks run, WorkKind kind) { return std::ranges::count(run, kind, &Task::kind) > 0; }

bool are_alike(std::int64_t one_ns, std::int64_t other_ns, std::int64_t ratio) {
  return std::max(one_ns, other_ns) / ratio <= std::min(one_ns, other_ns);
}

bool writes_softmax_out(Tasks run) {
  return has(run, WorkKind::exponential) && has(run, WorkKind::reduction) &&
         !has(run, WorkKind::logarithm);
}

class Finder {
 public:
  explicit Finder(const DeviceWork& work) : work_{work}, tasks_{work.tasks} {}

  std::vector<AttentionPass> find() && {
    std::optional<std::size_t> before;
    for (std::size_t at = 0; at < tasks_.size(); ++at) {
      if (tasks_[at].kind != WorkKind::product) continue;
      if (before && *before >= taken_ && at - *before > 1 && at - *before <= longest_run)
        consider(*before, at);
      before = at;
    }
    // Kernels alone cannot tell a softmax that comes once in a step from a classifier's.
    const auto forwards = std::ranges::count(passes_, false, &AttentionPass::is_backward);
    if (forwards == 0 ||
        (passes_.front().all.front().op == no_span && forwards <= std::ssize(work_.rank.periods))) {
      return {};
    }
    return std::move(passes_);
  }

 private:
  bool may_be_its_product(const Task& task) const {
    return task.op == no_span || multiplies_batches(work_.operator_name(task));
  }

  // The product next to one, with at most copies of its factors between them, or else that one.
  std::size_t partner(std::size_t product, std::ptrdiff_t direction) const {
    std::size_t at = product + direction;
    while (at >= taken_ && at < tasks_.size() && tasks_[at].kind == WorkKind::copy) at += direction;
    const bool is_found = at >= taken_ && at < tasks_.size() &&
                          tasks_[at].kind == WorkKind::product && may_be_its_product(tasks_[at]);
    return is_found ? at : product;
  }

  // The derivative of a written-out softmax has no telling kernel, but it mirrors a forward pass.
  bool mirrors_written_softmax(std::size_t first, Tasks run, std::size_t last) const {
    return written_ && partner(first, -1) != first && partner(last, 1) != last &&
           has(run, WorkKind::reduction) && time_of(run) >= time_of(written_->scores) / 2 &&
           are_alike(tasks_[first].ns, written_->all.front().ns, 2);
  }

  void consider(std::size_t first, std::size_t last) {
    const Task& opening = tasks_[first];
    const Task& closing = tasks_[last];
    const Tasks run = tasks_.subspan(first + 1, last - first - 1);
    if (!may_be_its_product(opening) || !may_be_its_product(closing) || has(run, WorkKind::loss) ||
        has(run, WorkKind::convolution) || has(run, WorkKind::fused_attention) ||
        has(run, WorkKind::normalization) || has(run, WorkKind::update)) {
      return;
    }
    const bool has_operators = opening.op != no_span;
    if (!has_operators && !are_alike(opening.ns, closing.ns, most_time_ratio)) return;
    if (has(run, WorkKind::softmax) || writes_softmax_out(run)) {
      // A router picks and moves tokens after its softmax.
      if (!has_operators && std::ranges::count(run, WorkKind::other, &Task::kind) > 1) return;
      add(first, run, last, false);
      if (!has(run, WorkKind::softmax)) written_ = passes_.back();
    } else if (has(run, WorkKind::softmax_backward) || mirrors_written_softmax(first, run, last)) {
      add(partner(first, -1), run, partner(last, 1), true);
    }
  }

  void add(std::size_t first, Tasks run, std::size_t last, bool is_backward) {
    passes_.push_back({tasks_.subspan(first, last - first + 1), run, is_backward});
    taken_ = last + 1;
  }

  const DeviceWork& work_;
  Tasks tasks_;
  std::vector<AttentionPass> passes_;
  std::size_t taken_ = 0;  // The tasks before this one can be in no further pass.
  std::optional<AttentionPass> written_;
};

}  // namespace

std::vector<AttentionPass> unfused_attention(const DeviceWork& work) { return Finder{work}.find(); }

std::vector<bool> attention_tasks(const DeviceWork& work) {
  std::vector<bool> is_attention(work.tasks.size());
  for (const AttentionPass& pass : unfused_attention(work))
    std::fill_n(is_attention.begin() + (pass.all.data() - work.tasks.data()), pass.all.size(),
                true);
  return is_attention;
}

}  // namespace stepscope::analyzer
