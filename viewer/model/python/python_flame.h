// The flame graph of a rank's Python stacks.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "viewer/model/call_tree.h"

namespace stepscope::viewer {

// Threads of one name, such as a worker's in each epoch, count as one.
struct ThreadGroup {
  std::string name;  // Safe to draw.
  std::vector<trace::ThreadId> threads;
};

// Those that have stacks. The loop's comes first, and then those that were awake the longest.
std::vector<ThreadGroup> thread_groups(const analyzer::LinkedRank& rank);

class PythonFlame {
 public:
  struct Choice {
    std::optional<std::size_t> group;  // By default, all of them.
    Interval time = all_time;          // On the rank's clock.
    // A library's time then counts for the user's line that called it.
    bool has_only_users_code = false;
    bool has_only_time_awake = false;

    bool operator==(const Choice&) const = default;
  };

  PythonFlame(const analyzer::LinkedRank& rank, const std::vector<ThreadGroup>& groups,
              const Choice& choice);

  // Its labels last as long as this does.
  const CallTree& tree() const { return tree_; }
  // Null for the root and for a thread.
  const analyzer::Frame* frame_of(std::size_t node) const;
  bool is_users(std::size_t node) const;
  // The node of the user's line that takes the most time, with the libraries below it. Without any
  // such line, that of any other.
  std::size_t heaviest_line() const;
  // For each line of the file, the time in which it was anywhere on a stack.
  std::map<std::uint32_t, std::int64_t> time_by_line(std::string_view file) const;

 private:
  std::size_t add_node(std::size_t parent, std::string label, analyzer::StackIndex frame);
  std::size_t node_of(std::size_t thread_node, analyzer::StackIndex stack, bool only_users);
  void add_up();

  const analyzer::Stacks* stacks_;
  CallTree tree_{{.label = "all"}};
  std::vector<analyzer::StackIndex> frames_{analyzer::no_stack};  // By node.
  std::deque<std::string> labels_;
  std::map<std::tuple<std::size_t, std::string_view, std::uint32_t, std::string_view>, std::size_t>
      children_;  // By parent, file, line and function.
};

}  // namespace stepscope::viewer
