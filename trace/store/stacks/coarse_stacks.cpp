#include "trace/store/stacks/coarse_stacks.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>
#include <utility>

#include "base/intervals.h"

namespace stepscope::trace {
namespace {

constexpr double least_share = 1e-7;
constexpr double share_step = 1.2;
constexpr double share_of_growth = 0.25;

// Threads whose names differ only in their numbers are of one kind.
class ThreadKinds {
 public:
  explicit ThreadKinds(const Catalog& catalog) : catalog_{catalog} {}

  std::size_t operator()(ThreadId thread) {
    const auto [known, is_new] = by_thread_.try_emplace(thread);
    if (is_new) {
      std::string name = catalog_.threads[thread].name;
      std::erase_if(name, [](char each) { return each >= '0' && each <= '9'; });
      known->second = by_name_.try_emplace(std::move(name), by_name_.size()).first->second;
    }
    return known->second;
  }

 private:
  const Catalog& catalog_;
  std::unordered_map<ThreadId, std::size_t> by_thread_;
  std::map<std::string, std::size_t> by_name_;
};

}  // namespace

TextId StackTexts::add(std::string_view text) {
  if (const auto known = ids_.find(text); known != ids_.end())
    return static_cast<TextId>(known->second);
  std::vector<std::string_view> unknown;
  std::string_view rest = storage_.emplace_back(text);
  while (!ids_.contains(rest)) {
    unknown.push_back(rest);
    rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
  }
  std::size_t caller = ids_.at(rest);
  for (const std::string_view stack : unknown | std::views::reverse) {
    nodes_.push_back({stack, caller});
    caller = ids_[stack] = nodes_.size() - 1;
  }
  return static_cast<TextId>(caller);
}

std::vector<double> StackTexts::shares_of(std::span<const StackFold::Row> rows,
                                          const Catalog& catalog) const {
  ThreadKinds kind_of{catalog};
  std::map<std::pair<std::int64_t, std::size_t>, double> totals_ns;
  const auto total_ns = [&](const StackFold::Row& row) -> double& {
    return totals_ns[{row.cell, kind_of(row.sample.thread)}];
  };
  const auto growth_of = [](const StackFold::Row& row) {
    return std::max(static_cast<double>(row.sample.growth_bytes), 0.0);
  };
  double growth_bytes = 1;
  for (const StackFold::Row& row : rows) {
    total_ns(row) += static_cast<double>(row.sample.weight_ns);
    growth_bytes += growth_of(row);
  }
  std::vector<double> shares(nodes_.size());
  for (const StackFold::Row& row : rows) {
    shares[static_cast<std::size_t>(row.sample.stack)] +=
        least_share +
        static_cast<double>(row.sample.weight_ns) / std::max(total_ns(row), 1.0) /
            static_cast<double>(totals_ns.size()) +
        share_of_growth * growth_of(row) / growth_bytes;
  }
  return shares;
}

void StackTexts::keep_within(std::int64_t most_bytes, std::span<StackFold::Row> rows,
                             const Catalog& catalog) const {
  const std::vector<double> own_shares = shares_of(rows, catalog);
  std::vector<bool> stays(nodes_.size());
  const auto bytes_above = [&](double threshold) {
    std::vector<double> shares = own_shares;
    std::int64_t bytes = 0;
    for (std::size_t at = nodes_.size() - 1; at > 0; --at) {
      stays[at] = shares[at] >= threshold;
      if (stays[at]) {
        bytes += std::ssize(nodes_[at].text);
      } else {
        shares[nodes_[at].caller] += shares[at];
      }
    }
    return bytes;
  };
  for (double threshold = least_share; bytes_above(threshold) > most_bytes;)
    threshold *= share_step;

  std::vector<TextId> heirs(nodes_.size());
  for (std::size_t at = 1; at < nodes_.size(); ++at)
    heirs[at] = stays[at] ? static_cast<TextId>(at) : heirs[nodes_[at].caller];
  for (StackFold::Row& row : rows)
    row.sample.stack = heirs[static_cast<std::size_t>(row.sample.stack)];
}

void join_threads(std::span<StackFold::Row> rows, const Catalog& catalog,
                  const std::function<bool(ThreadId)>& may_join) {
  struct Life {
    std::int64_t end_ns = start_of_time_ns;
    std::optional<ThreadId> heir;
  };
  std::map<std::pair<std::int64_t, ThreadId>, Life> lives;
  for (const auto& [sample, cell] : rows) {
    if (!may_join(sample.thread)) continue;
    Life& life = lives[{cell, sample.thread}];
    life.end_ns = std::max(life.end_ns, sample.end_ns());
  }
  ThreadKinds kind_of{catalog};
  // By cell, rank and kind: the threads that stay, by when their rows end.
  std::map<std::tuple<std::int64_t, std::int64_t, std::size_t>,
           std::multimap<std::int64_t, ThreadId>>
      groups;
  for (auto& [sample, cell] : rows) {
    const auto found = lives.find({cell, sample.thread});
    if (found == lives.end()) continue;
    Life& life = found->second;
    if (!life.heir) {
      const std::int64_t rank = catalog.sources[catalog.source_of(sample)].rank;
      auto& heirs = groups[{cell, rank, kind_of(sample.thread)}];
      const bool has_one_ended = !heirs.empty() && heirs.begin()->first <= sample.start_ns;
      life.heir = has_one_ended ? heirs.extract(heirs.begin()).mapped() : sample.thread;
      heirs.emplace(life.end_ns, *life.heir);
    }
    sample.thread = *life.heir;
  }
}

}  // namespace stepscope::trace
