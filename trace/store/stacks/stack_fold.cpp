#include "trace/store/stacks/stack_fold.h"

#include <algorithm>

namespace stepscope::trace {
namespace {

// Only the sums of a damaged trace get here.
constexpr std::int64_t largest_figure = (std::int64_t{1} << 53) - 1;

void add_to(std::int64_t& sum, std::int64_t more) {
  sum = std::clamp(sum + more, -largest_figure, largest_figure);
}

}  // namespace

bool is_sound(const StackSample& sample) {
  return is_usable_time(sample.start_ns, sample.duration_ns) && sample.weight_ns >= 0 &&
         sample.weight_ns <= sample.duration_ns && sample.count >= 0 &&
         sample.count <= largest_figure && sample.growth_bytes >= -largest_figure &&
         sample.growth_bytes <= largest_figure;
}

std::size_t StackFold::Hash::operator()(const Key& key) const {
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
  return (static_cast<std::uint64_t>(key.cell) * odd + key.thread_and_stack) * odd +
         key.state_and_flags;
}

void StackFold::add(const Row& row) {
  const StackSample& added = row.sample;
  const Key key{
      row.cell,
      static_cast<std::uint64_t>(added.thread) << 32 | static_cast<std::uint64_t>(added.stack),
      static_cast<unsigned>(added.state) * 4 + (added.holds_gil ? 2U : 0U) +
          (added.is_collecting ? 1U : 0U)};
  const auto [place, is_new] = places_.try_emplace(key, rows_.size());
  if (is_new) {
    rows_.push_back(row);
    return;
  }
  StackSample& sum = rows_[place->second].sample;
  const std::int64_t end_ns = std::max(sum.end_ns(), added.end_ns());
  add_to(sum.weight_ns, added.weight_ns);
  add_to(sum.count, added.count);
  add_to(sum.growth_bytes, added.growth_bytes);
  sum.start_ns = std::min(sum.start_ns, added.start_ns);
  sum.duration_ns = std::clamp(end_ns - sum.start_ns, sum.weight_ns, largest_figure);
}

std::vector<StackFold::Row> StackFold::finish() && {
  std::ranges::stable_sort(rows_, {}, [](const Row& row) { return row.sample.start_ns; });
  return std::move(rows_);
}

}  // namespace stepscope::trace
