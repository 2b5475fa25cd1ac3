// Stacks with their self time, one a line, as flame graph tools read them.
#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "analyzer/metrics/call_tree.h"
#include "exporters/formats/formats.h"
#include "outline/printable.h"

namespace stepscope::exporters {
namespace {

std::string frame_of(std::string_view label) {
  std::string frame = label.empty() ? "(no name)" : outline::printable(label);
  std::ranges::replace(frame, ';', ':');
  return frame + ';';
}

// Threads of one name, such as a worker's in each epoch, share their lines.
void write_samples(const analyzer::LinkedRank& rank, std::span<const std::string> threads,
                   std::string_view prefix, Output& out) {
  std::map<std::pair<std::string_view, trace::TextId>, std::int64_t> weights_ns;
  for (const trace::StackSample& sample : rank.events.stacks)
    weights_ns[{threads[static_cast<std::size_t>(sample.thread)], sample.stack}] +=
        sample.weight_ns;
  for (const auto& [key, weight_ns] : weights_ns) {
    std::string frames;
    for (const auto frame : rank.catalog[key.second] | std::views::split('\n'))
      frames.insert(0, frame_of({frame.begin(), frame.end()}));
    std::string line = std::string{prefix} + "Python " + frame_of(key.first) + frames;
    line.back() = ' ';
    if (weight_ns > 0) out << line << weight_ns << "\n";
  }
}

void write_stacks(const analyzer::CallTree& tree, std::string_view prefix, Output& out) {
  for (std::size_t node = 1; node < tree.size(); ++node) {
    if (tree[node].self_ns == 0) continue;
    std::vector<std::string_view> labels;
    for (std::size_t at = node; at != 0; at = tree[at].parent) labels.push_back(tree[at].label);
    std::string line{prefix};
    for (const std::string_view label : labels | std::views::reverse) line += frame_of(label);
    line.back() = ' ';
    out << line << tree[node].self_ns << "\n";
  }
}

}  // namespace

void write_folded(const analyzer::LinkedRank& rank, const ExportContext& context, Output& out) {
  std::vector<std::string> names;
  std::vector<std::string> threads;
  for (const trace::Thread& thread : rank.catalog.threads) {
    names.push_back(thread.name.empty() ? std::to_string(thread.tid) : thread.name);
    threads.push_back("host " + names.back());
  }
  std::vector<std::string> devices;
  for (const trace::Device& device : rank.catalog.devices)
    devices.push_back("GPU " + std::to_string(device.index));

  using Builder = analyzer::CallTreeBuilder;
  Builder builder{rank, Builder::PythonFrames::shown,
                  [&](analyzer::SpanIndex span) -> std::string_view {
                    return threads[static_cast<std::size_t>(rank.events.spans[span].thread)];
                  }};
  builder.add_host_time();
  builder.add_gpu_time([&](analyzer::GpuIndex work) -> std::string_view {
    return devices[static_cast<std::size_t>(rank.events.gpu[work].device)];
  });
  const std::string prefix =
      context.shares_file ? "rank " + std::to_string(rank.events.rank) + ';' : "";
  write_stacks(std::move(builder).finish(), prefix, out);
  write_samples(rank, names, prefix, out);
}

}  // namespace stepscope::exporters
