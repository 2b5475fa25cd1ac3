// Works out what each group divides among its ranks: from its description, or else from what it
// sends and when. Gradients are reduced in the backward pass or after it, and only a model whose
// layers are divided reduces much in the forward pass.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "analyzer/ranks/meetings.h"
#include "analyzer/units.h"
#include "dialects/parallelism.h"

namespace stepscope::analyzer {
namespace {

// Of a step. Ranks that only pass some figures on are no pipeline.
constexpr double least_pipeline_share = 0.05;
// Of what a group reduces.
constexpr double least_forward_share = 0.1;
// A loss or a metric is no larger.
constexpr std::int64_t largest_figures_bytes = 256;
// In a step. Tables of embeddings take one in each pass, and experts two in each layer.
constexpr double fewest_expert_exchanges = 4;

// What a group sent in the steps after warm-up, on all of its ranks.
struct Usage {
  double bytes = 0;
  double reduced_bytes = 0;
  double reduced_forward_bytes = 0;
  double gathered_bytes = 0;
  double exchanges = 0;  // In a step of one rank.
  double exposed_share = 0;
  bool has_calls = false;
  bool scatters = false;
};

void add_call(const Job& job, Member member, Traffic traffic, Usage& usage) {
  const Call& call = job.call_of(member);
  const RankCalls& rank = job.calls[member.rank];
  const std::int64_t bytes = job.kind_of(member).bytes.value_or(largest_figures_bytes + 1);
  const auto steps = static_cast<double>(rank.period_ns.size() * job.group_of(member).ranks.size());
  usage.has_calls = true;
  if (bytes <= largest_figures_bytes) return;
  usage.exposed_share += share_of(call.exposed_ns, rank.period_ns[*call.period]) / steps;
  usage.bytes += static_cast<double>(bytes);
  if (traffic == Traffic::all_gather) usage.gathered_bytes += static_cast<double>(bytes);
  usage.scatters |= traffic == Traffic::reduce_scatter;
  if (traffic == Traffic::all_to_all) usage.exchanges += 1 / steps;
  if (traffic != Traffic::all_reduce && traffic != Traffic::reduce_scatter) return;
  usage.reduced_bytes += static_cast<double>(bytes);
  if (call.phase == Phase::forward) usage.reduced_forward_bytes += static_cast<double>(bytes);
}

std::vector<Usage> usage_by_group(const Job& job) {
  std::vector<Usage> usages(job.groups.size());
  std::map<std::string_view, Traffic> traffics;
  for_each_steady_call(job, [&](Member member) {
    const auto [traffic, is_new] = traffics.try_emplace(job.kind_of(member).name);
    if (is_new) traffic->second = traffic_of(traffic->first);
    add_call(job, member, traffic->second, usages[job.context_of(member).group]);
  });
  return usages;
}

Dimension infer(const Group& group, const Usage& usage, const trace::JobLayout& layout) {
  using trace::Wrapper;
  const auto has = [&](Wrapper wrapper) { return layout.wrappers.contains(wrapper); };
  const auto inferred = [](Axis axis, bool is_sharded = false) {
    return Dimension{.axis = axis, .is_sharded = is_sharded, .is_inferred = true};
  };
  if (group.is_pair) {
    if (has(Wrapper::pipeline)) return {.axis = Axis::pipeline};
    return inferred(usage.exposed_share >= least_pipeline_share ? Axis::pipeline : Axis::unknown);
  }
  const bool is_fsdp = has(Wrapper::fsdp1) || has(Wrapper::fsdp2);
  if (layout.groups.size() == 1 && (is_fsdp || has(Wrapper::ddp)))
    return {.axis = Axis::data, .is_sharded = is_fsdp};
  if (usage.reduced_forward_bytes > least_forward_share * usage.reduced_bytes)
    return inferred(Axis::tensor);
  if (usage.reduced_bytes > 0) {
    // Gloo makes its reduce-scatter of an all-reduce, so there only the sizes tell.
    const bool gathers_as_much =
        2 * usage.gathered_bytes * static_cast<double>(group.size) >= usage.reduced_bytes;
    return inferred(Axis::data,
                    usage.gathered_bytes > 0 && (usage.scatters || is_fsdp || gathers_as_much));
  }
  return inferred(usage.exchanges >= fewest_expert_exchanges - 0.5 ? Axis::expert : Axis::unknown);
}

Dimension dimension_of(const Job& job, const Group& group, const Usage& usage) {
  const GroupMeaning meaning = classify_group(group.named.description);
  if (meaning.is_auxiliary || !usage.has_calls) return {};
  Dimension dimension = infer(group, usage, job.calls[group.ranks.front()].layout);
  if (const auto axis = trace::from_name<Axis>(meaning.axis)) {
    dimension = {.axis = *axis,
                 .is_sharded = meaning.is_sharded || (*axis == Axis::data && dimension.is_sharded)};
  }
  dimension.size = group.size;
  return dimension;
}

// Ranks that send to each other, directly or through others, are one pipeline.
class Pipelines {
 public:
  explicit Pipelines(const Job& job) : first_(job.calls.size()) {
    std::iota(first_.begin(), first_.end(), 0);
    for (const Group& group : job.groups) {
      if (group.is_pair && group.axis == Axis::pipeline)
        first_[find(group.ranks.back())] = find(group.ranks.front());
    }
  }

  std::uint32_t find(std::uint32_t rank) {
    while (first_[rank] != rank) rank = first_[rank] = first_[first_[rank]];
    return rank;
  }

  bool has_two_of_one(const Group& group) {
    std::set<std::uint32_t> seen;
    return !std::ranges::all_of(group.ranks,
                                [&](std::uint32_t rank) { return seen.insert(find(rank)).second; });
  }

  std::vector<std::vector<std::uint32_t>> all() {
    std::vector<std::vector<std::uint32_t>> stages(first_.size());
    for (std::uint32_t rank = 0; rank < first_.size(); ++rank) stages[find(rank)].push_back(rank);
    std::erase_if(stages, [](const auto& ranks) { return ranks.size() < 2; });
    return stages;
  }

 private:
  std::vector<std::uint32_t> first_;
};

// The groups that are alike, with what they send.
struct Candidate {
  Dimension dimension;
  std::set<trace::RankSet> groups;
  double bytes = 0;
};

class ShapeFinder {
 public:
  explicit ShapeFinder(Job& job) : job_{job}, usages_{usage_by_group(job)} {}

  void run() {
    std::vector<Dimension> dimensions;
    for (std::size_t at = 0; at < job_.groups.size(); ++at) {
      dimensions.push_back(dimension_of(job_, job_.groups[at], usages_[at]));
      job_.groups[at].axis = dimensions.back().axis;
    }
    Pipelines pipelines{job_};
    bool is_inferred = true;
    for (std::size_t at = 0; at < job_.groups.size(); ++at) {
      Group& group = job_.groups[at];
      group.spans_stages = pipelines.has_two_of_one(group);
      if (group.is_pair && group.axis == Axis::pipeline) {
        is_inferred &= dimensions[at].is_inferred;
      } else if (group.spans_stages && dimensions[at].is_inferred) {
        group.axis = Axis::unknown;  // Such a group sums a norm, or the gradient of a tied layer.
      } else if (!group.is_pair) {
        add(dimensions[at], group.named.ranks, usages_[at].bytes);
      }
    }
    for (const auto& ranks : pipelines.all()) {
      add({.axis = Axis::pipeline, .size = std::ssize(ranks), .is_inferred = is_inferred},
          job_.numbers_of(ranks), 0);
    }
    choose();
    drop_impossible_guesses();
  }

 private:
  void add(const Dimension& dimension, const trace::RankSet& ranks, double bytes) {
    if (dimension.axis == Axis::unknown || dimension.size < 2) return;
    Candidate& candidate =
        candidates_.try_emplace({dimension.axis, dimension.is_sharded, dimension.size}, dimension)
            .first->second;
    candidate.dimension.is_inferred &= dimension.is_inferred;
    candidate.groups.insert(ranks);
    candidate.bytes += bytes;
  }

  // Of groups of several sizes that seem to divide the same thing, those that send most do.
  void choose() {
    std::map<std::pair<Axis, bool>, const Candidate*> chosen;
    for (const auto& [key, candidate] : candidates_) {
      const Candidate*& best = chosen[{candidate.dimension.axis, candidate.dimension.is_sharded}];
      if (best == nullptr || candidate.bytes >= best->bytes) best = &candidate;
    }
    for (const auto& [key, candidate] : chosen) {
      Dimension& dimension = job_.shape.emplace_back(candidate->dimension);
      for (const trace::RankSet& ranks : candidate->groups)
        dimension.groups.push_back(ranks.text());
    }
  }

  // Experts lie across the other dimensions, and those multiply to the number of ranks.
  void drop_impossible_guesses() {
    double ranks = 1;
    for (const Dimension& each : job_.shape)
      ranks *= each.axis == Axis::expert ? 1 : static_cast<double>(each.size);
    if (ranks > static_cast<double>(job_.world_size().value_or(std::ssize(job_.calls))))
      std::erase_if(job_.shape, [](const Dimension& each) { return each.is_inferred; });
  }

  Job& job_;
  std::vector<Usage> usages_;
  std::map<std::tuple<Axis, bool, std::int64_t>, Candidate> candidates_;
};

}  // namespace

void find_shape(Job& job) { ShapeFinder{job}.run(); }

}  // namespace stepscope::analyzer
