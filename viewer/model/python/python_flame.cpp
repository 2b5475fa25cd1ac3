#include "viewer/model/python/python_flame.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "analyzer/link/host/loop_samples.h"
#include "analyzer/metrics/host/stack_bars.h"

namespace stepscope::viewer {

using analyzer::no_stack;
using analyzer::StackIndex;

std::vector<ThreadGroup> thread_groups(const analyzer::LinkedRank& rank) {
  std::map<trace::ThreadId, std::int64_t> awake_ns;
  for (const analyzer::Sample& sample : rank.stacks.samples)
    awake_ns[sample.thread] += sample.state == trace::ThreadState::sleeping ? 0 : sample.weight_ns;

  const std::optional<trace::ThreadId> script = script_thread(rank);
  std::map<std::pair<bool, std::string>, std::pair<std::int64_t, ThreadGroup>> by_name;
  for (const auto& [thread, ns] : awake_ns) {
    const std::string name = thread_name(rank.catalog.threads[thread]);
    auto& [sum_ns, group] = by_name[{thread == script, name}];
    sum_ns = thread == script ? end_of_time_ns : sum_ns + ns;
    group.name = thread == script ? name + " (the loop)" : name;
    group.threads.push_back(thread);
  }
  std::multimap<std::int64_t, ThreadGroup, std::greater<>> ordered;
  for (auto& entry : by_name | std::views::values) ordered.insert(std::move(entry));
  const auto groups = ordered | std::views::values;
  return {groups.begin(), groups.end()};
}

PythonFlame::PythonFlame(const analyzer::LinkedRank& rank, const std::vector<ThreadGroup>& groups,
                         const Choice& choice)
    : stacks_{&rank.stacks} {
  std::vector<std::size_t> thread_nodes(rank.catalog.threads.size());
  for (std::size_t at = 0; at < groups.size(); ++at) {
    if (choice.group.value_or(at) != at) continue;
    const std::size_t node = add_node(0, groups[at].name, no_stack);
    for (const trace::ThreadId thread : groups[at].threads)
      thread_nodes[static_cast<std::size_t>(thread)] = node;
  }
  std::unordered_map<std::uint64_t, std::size_t> leaves;  // By thread's node and stack.
  for (const analyzer::Sample& sample : rank.stacks.samples) {
    const std::size_t top = thread_nodes[static_cast<std::size_t>(sample.thread)];
    if (top == 0 || (choice.has_only_time_awake && sample.state == trace::ThreadState::sleeping))
      continue;
    const std::int64_t weight_ns = sample.weight_in(choice.time);
    if (weight_ns == 0) continue;
    const auto [leaf, is_new] = leaves.try_emplace(std::uint64_t{top} << 32 | sample.stack);
    if (is_new) leaf->second = node_of(top, sample.stack, choice.has_only_users_code);
    tree_[leaf->second].self_ns += weight_ns;
  }
  add_up();
}

std::size_t PythonFlame::add_node(std::size_t parent, std::string label, StackIndex frame) {
  tree_.push_back({.label = labels_.emplace_back(std::move(label)), .parent = parent});
  frames_.push_back(frame);
  return tree_.size() - 1;
}

std::size_t PythonFlame::node_of(std::size_t thread_node, StackIndex stack, bool only_users) {
  std::vector<StackIndex> path;
  for (; stack != no_stack; stack = stacks_->frames[stack].caller) {
    if (!only_users || stacks_->frames[stack].users == stack) path.push_back(stack);
  }
  std::size_t node = thread_node;
  for (const StackIndex at : path | std::views::reverse) {
    const analyzer::Frame& frame = stacks_->frames[at];
    const auto [child, is_new] =
        children_.try_emplace({node, frame.file, frame.line, frame.function});
    if (is_new) {
      child->second = add_node(
          node, label_from(analyzer::brief_name(frame.function, frame.file, frame.line)), at);
    }
    node = child->second;
  }
  return node;
}

void PythonFlame::add_up() {
  for (std::size_t at = tree_.size(); at-- > 0;) {
    CallNode& node = tree_[at];
    node.total_ns += node.self_ns;
    std::ranges::stable_sort(node.children, std::ranges::greater{},
                             [this](std::size_t child) { return tree_[child].total_ns; });
    if (at == 0 || node.total_ns == 0) continue;
    tree_[node.parent].total_ns += node.total_ns;
    tree_[node.parent].children.push_back(at);
  }
}

const analyzer::Frame* PythonFlame::frame_of(std::size_t node) const {
  return frames_[node] == no_stack ? nullptr : &stacks_->frames[frames_[node]];
}

bool PythonFlame::is_users(std::size_t node) const {
  return frames_[node] != no_stack && stacks_->frames[frames_[node]].users == frames_[node];
}

std::size_t PythonFlame::heaviest_line() const {
  std::vector<std::int64_t> own_ns(tree_.size());
  std::pair<bool, std::int64_t> most;
  std::size_t heaviest = 0;
  for (std::size_t at = tree_.size() - 1; at > 0; --at) {
    own_ns[at] += tree_[at].self_ns;
    if (!is_users(at)) own_ns[tree_[at].parent] += own_ns[at];
    const std::pair weight{is_users(at), is_users(at) ? own_ns[at] : tree_[at].self_ns};
    if (frame_of(at) == nullptr || weight <= most) continue;
    most = weight;
    heaviest = at;
  }
  return heaviest;
}

std::map<std::uint32_t, std::int64_t> PythonFlame::time_by_line(std::string_view file) const {
  const auto line_of = [&](std::size_t node) -> std::optional<std::uint32_t> {
    const analyzer::Frame* frame = frame_of(node);
    return frame != nullptr && frame->file == file ? std::optional{frame->line} : std::nullopt;
  };
  std::map<std::uint32_t, std::int64_t> times_ns;
  for (std::size_t at = 1; at < tree_.size(); ++at) {
    const auto line = line_of(at);
    if (!line) continue;
    // In a recursion, only the outermost call counts.
    std::size_t outer = tree_[at].parent;
    while (outer != 0 && line_of(outer) != line) outer = tree_[outer].parent;
    if (outer == 0) times_ns[*line] += tree_[at].total_ns;
  }
  return times_ns;
}

}  // namespace stepscope::viewer
