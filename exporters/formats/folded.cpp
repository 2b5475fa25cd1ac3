// Stacks with their self time, one a line, as flame graph tools read them.
#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "analyzer/metrics/call_tree.h"
#include "exporters/formats/formats.h"
#include "outline/printable.h"

namespace stepscope::exporters {
namespace {

// By their frames, each of which ends in a semicolon.
class Weights {
 public:
  std::int64_t& operator[](const std::string& frames) {
    const auto [entry, is_new] = by_frames_.try_emplace(frames);
    if (is_new) in_order_.push_back(&*entry);
    return entry->second;
  }
  // As they first came.
  const auto& in_order() const { return in_order_; }

 private:
  std::unordered_map<std::string, std::int64_t> by_frames_;
  std::vector<const std::pair<const std::string, std::int64_t>*> in_order_;
};

std::string frame_of(std::string_view label) {
  std::string frame = label.empty() ? "(no name)" : outline::printable(label);
  std::ranges::replace(frame, ';', ':');
  return frame + ';';
}

// Threads of one name, such as a worker's in each epoch, share their lines.
std::string name_of(const trace::Thread& thread) {
  return thread.name.empty() ? std::to_string(thread.tid) : thread.name;
}

void add_samples(const analyzer::LinkedRank& rank, const Interval& window, Weights& weights_ns) {
  std::map<std::pair<trace::ThreadId, trace::TextId>, std::int64_t> by_stack;
  for (std::size_t at = 0; at < rank.events.stacks.size(); ++at) {
    const trace::StackSample& sample = rank.events.stacks[at];
    by_stack[{sample.thread, sample.stack}] += rank.stacks.samples[at].weight_in(window);
  }
  for (const auto& [key, weight_ns] : by_stack) {
    if (weight_ns <= 0) continue;
    std::string frames;
    for (const auto frame : rank.catalog[key.second] | std::views::split('\n'))
      frames.insert(0, frame_of({frame.begin(), frame.end()}));
    weights_ns["Python " + frame_of(name_of(rank.catalog.threads[key.first])) + frames] +=
        weight_ns;
  }
}

void add_stacks(const analyzer::CallTree& tree, Weights& weights_ns) {
  for (std::size_t node = 1; node < tree.size(); ++node) {
    if (tree[node].self_ns == 0) continue;
    std::vector<std::string_view> labels;
    for (std::size_t at = node; at != 0; at = tree[at].parent) labels.push_back(tree[at].label);
    std::string frames;
    for (const std::string_view label : labels | std::views::reverse) frames += frame_of(label);
    weights_ns[frames] += tree[node].self_ns;
  }
}

void add_piece(const Piece& piece, const Interval& window, Weights& weights_ns) {
  const analyzer::LinkedRank& rank = piece.rank;
  std::map<trace::ThreadId, std::string> threads;
  std::map<trace::DeviceId, std::string> devices;
  using Builder = analyzer::CallTreeBuilder;
  Builder builder{rank, Builder::PythonFrames::shown,
                  [&](analyzer::SpanIndex span) -> std::string_view {
                    const trace::ThreadId id = rank.events.spans[span].thread;
                    std::string& label = threads[id];
                    if (label.empty()) label = "host " + name_of(rank.catalog.threads[id]);
                    return label;
                  }};
  builder.add_host_time(piece.time);
  builder.add_gpu_time(
      [&](analyzer::GpuIndex work) -> std::string_view {
        const trace::DeviceId id = rank.events.gpu[work].device;
        std::string& label = devices[id];
        if (label.empty()) label = "GPU " + std::to_string(rank.catalog.devices[id].index);
        return label;
      },
      window);
  add_stacks(std::move(builder).finish(), weights_ns);
}

}  // namespace

void write_folded(const RankPieces& rank, const ExportContext& context, Output& out) {
  Weights weights_ns;
  rank.for_each(RankPieces::With::all_events,
                [&](const Piece& piece) { add_piece(piece, rank.window(), weights_ns); });
  add_samples(rank.summary(), rank.window(), weights_ns);
  for (const auto* line : weights_ns.in_order()) {
    const auto& [frames, weight_ns] = *line;
    if (context.shares_file) out << "rank " << rank.summary().events.rank << ";";
    out << std::string_view{frames}.substr(0, frames.size() - 1) << " " << weight_ns << "\n";
  }
}

}  // namespace stepscope::exporters
