// Batches of tokens in which most positions are padding, on which the model works all the same.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzer/evidence/operators.h"
#include "analyzer/link/batches.h"
#include "analyzer/link/host/process.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/pytorch/habits.h"

namespace stepscope::analyzer {
namespace {

// Of the positions of the batches that were counted.
constexpr Threshold least_share{"padding-share", 0.5};

// Is 1 where a mask or ignored labels told the padding, and not a mere run of one value.
constexpr std::string_view batch_marked_counter = "batch.marked";

// Of the step.
constexpr double least_saving = 0.05;
// What an operator or a kernel takes however little it is given.
constexpr double fixed_ns = 4'000;
// A CPU reads the weights of a product in about the time that it needs for so many positions.
constexpr double positions_for_weights = 16;

struct Counts {
  double rows = 0;
  double positions = 0;
  double longest = 0;  // The positions that padding to the longest of each batch would leave.
  double tokens = 0;
  std::int64_t batches = 0;
  bool is_marked = false;
  std::set<std::int64_t> lengths;
};

Counts read_counts(const LinkedRank& rank) {
  constexpr double most = 1e9;
  Counts counts;
  double rows = 0;
  double length = 0;
  double longest = 0;
  for (const trace::CounterSample& sample : rank.events.counters) {
    const bool is_count = sample.value >= 1 && sample.value < most;
    if (sample.unit != trace::TextId{} || !is_count) continue;
    const std::string_view name = rank.catalog[sample.name];
    if (name == batch_marked_counter) counts.is_marked = true;
    if (name == pytorch::batch_rows_counter) rows = sample.value;
    if (name == pytorch::batch_length_counter) length = sample.value;
    if (name == pytorch::batch_longest_counter) longest = sample.value;
    if (name != pytorch::batch_tokens_counter || longest > length ||
        sample.value > rows * longest || rank.pauses.evaluations.time.contains(sample.time_ns))
      continue;
    counts.rows += rows;
    counts.positions += rows * length;
    counts.longest += rows * longest;
    counts.tokens += sample.value;
    counts.lengths.insert(std::llround(length));
    ++counts.batches;
  }
  return counts;
}

// The size of the batch that the model is working on.
struct Batch {
  // A loss compares each position with the next, and so has one less.
  bool is_length(std::int64_t size) const { return size == length || size == length - 1; }

  // Weights may have the length for a size too, but not the rows beside it.
  bool is_carried_by(const Shape& shape) const {
    if (shape.empty() || rows < 1) return false;
    if (shape.size() <= 2 && shape[0] % rows == 0 && is_length(shape[0] / rows)) return true;
    if (shape.size() == 2) return shape[1] % rows == 0 && is_length(shape[1] / rows);
    return shape.size() > 2 && (shape[0] % rows == 0 || shape[1] % rows == 0) &&
           std::ranges::any_of(shape, [this](std::int64_t size) { return is_length(size); });
  }

  // Attention's scores: each position against each, for every head.
  bool is_squared_in(const Shape& shape) const {
    return shape.size() > 2 && is_length(shape.back()) && is_length(shape[shape.size() - 2]) &&
           (shape.size() > 3 || shape[0] > rows);
  }

  std::int64_t rows = 0;
  std::int64_t length = 0;
};

class Shrinker {
 public:
  // `keeps` is the share of the positions that is left. Packing leaves the rows as long as they
  // are.
  Shrinker(const LinkedRank& rank, const Counts& counts, double keeps, bool shortens_rows)
      : rank_{rank},
        operators_{rank},
        keeps_{keeps},
        shortens_rows_{shortens_rows},
        batch_{std::llround(counts.rows / static_cast<double>(counts.batches)),
               *counts.lengths.rbegin()},
        shortest_{*counts.lengths.begin()},
        longest_{batch_.length} {
    for (const Interval& period : rank.steady.parts()) {
      for (const SpanIndex at : rank.spans_in(period)) add(at);
    }
  }

  Edit edit;
  std::string first_line;  // Where the model looks the tokens up.
  std::int64_t saved_ns = 0;

 private:
  // Only some batches were counted, and the lookup of the tokens shows the size of each.
  void follow_batch(std::span<const Shape> shapes) {
    if (shapes.size() < 2 || shapes[1].size() != 2) return;
    const Batch batch{shapes[1][0], shapes[1][1]};
    const std::int64_t slack = shortest_ == longest_ ? 1 : longest_;
    if (batch.length >= std::max(shortest_ - slack, shortest_ / 2) &&
        batch.length <= longest_ + slack && (batch.rows > 1 || batch_.rows == 1))
      batch_ = batch;
  }

  void add(SpanIndex at) {
    const trace::Span& span = rank_.events.spans[at];
    const Phase phase = rank_.attribution.of(at).phase;
    if (rank_.site(span).kind != trace::Kind::op || !rank_.is_in_loop(span) ||
        phase == Phase::optimizer || phase == Phase::data || !operators_.is_operator(at))
      return;
    const std::span<const Shape> shapes = operators_.shapes(at);
    if (pytorch::looks_up_tokens(rank_.name(span))) {
      follow_batch(shapes);
      if (first_line.empty()) first_line = rank_.user_location(at);
    }
    const std::int64_t carriers = std::ranges::count_if(
        shapes, [this](const Shape& each) { return batch_.is_carried_by(each); });
    if (carriers == 0) return;

    const trace::Role role = operators_.role(at);
    const bool is_attention =
        role == trace::Role::attention ||
        (role == trace::Role::matmul && carriers > 1 && shapes.back().size() > 2) ||
        std::ranges::any_of(shapes,
                            [this](const Shape& each) { return batch_.is_squared_in(each); });
    const bool is_outermost = span.start_ns >= covered_until_ns_;
    if (!is_outermost && !is_attention) return;
    covered_until_ns_ = std::max(covered_until_ns_, span.end_ns());
    const std::int64_t ns = shrink(at, is_attention && shortens_rows_ ? keeps_ * keeps_ : keeps_);
    if (is_outermost) saved_ns += ns;
  }

  // Returns the time that it saves.
  std::int64_t shrink(SpanIndex at, double keeps) {
    double saved = 0;
    const auto share_kept = [&](std::int64_t duration_ns) {
      const auto ns = static_cast<double>(std::max<std::int64_t>(duration_ns, 1));
      const double less_ns = std::max(ns - fixed_ns, 0.0) * (1 - keeps);
      saved += less_ns;
      return 1 - less_ns / ns;
    };
    if (rank_.has_gpu_work()) {
      for (const GpuIndex work : rank_.work_launched_by(at))
        edit.scale_gpu(work, share_kept(rank_.events.gpu[work].duration_ns));
    } else {
      const double positions =
          static_cast<double>(batch_.rows) * static_cast<double>(batch_.length);
      keeps = (keeps * positions + positions_for_weights) / (positions + positions_for_weights);
      const trace::Span& span = rank_.events.spans[at];
      edit.scale_host(interval_of(span), share_kept(span.duration_ns));
    }
    return std::llround(saved);
  }

  const LinkedRank& rank_;
  Operators operators_;
  double keeps_;
  bool shortens_rows_;
  Batch batch_;
  std::int64_t shortest_;
  std::int64_t longest_;
  std::int64_t covered_until_ns_ = start_of_time_ns;
};

bool has_operator(const LinkedRank& rank, auto test) {
  return std::ranges::any_of(
      rank.events.spans, [&](const trace::Span& span) { return test(rank.site(span).role, span); });
}

bool looks_up_tokens(const LinkedRank& rank) {
  return has_operator(rank, [&](trace::Role role, const trace::Span& span) {
    return role == trace::Role::indexing && pytorch::looks_up_tokens(rank.name(span));
  });
}

// Whether an embedding takes indices like those that were counted. Positions have no rows.
bool looks_up_batch(const LinkedRank& rank, const Counts& counts) {
  const std::int64_t shortest = *counts.lengths.begin();
  const std::int64_t longest = *counts.lengths.rbegin();
  const auto is_length = [&](double size) {
    return shortest == longest ? Batch{.length = longest}.is_length(std::llround(size))
                               : size >= static_cast<double>(shortest) / 2 &&
                                     size <= 2 * static_cast<double>(longest);
  };
  const double rows = counts.rows / static_cast<double>(counts.batches);
  return has_operator(rank, [&](trace::Role role, const trace::Span& span) {
    if (role != trace::Role::indexing || !pytorch::looks_up_tokens(rank.name(span))) return false;
    const std::vector<Shape> shapes = input_shapes(rank.catalog, span.arguments);
    if (shapes.size() < 2) return false;
    const Shape& indices = shapes[1];
    return is_length(elements_of(indices) / rows) ||
           (indices.size() == 2 && std::min(indices[0], indices[1]) > 1 &&
            (is_length(static_cast<double>(indices[0])) ||
             is_length(static_cast<double>(indices[1]))));
  });
}

// A model that looks up no tokens has none to pad.
Verdict without_counts(const LinkedRank& rank) {
  if (loop_process(rank).watched.padding ||
      rank.events.facts.framework == trace::Framework::engine || !looks_up_tokens(rank))
    return Clean{};
  return NotChecked{
      "the trace does not count the padding of batches; run the job under stepscope record"};
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Counts counts = read_counts(rank);
  if (counts.batches == 0) return without_counts(rank);
  const double share = 1 - counts.tokens / counts.positions;
  if (share < subject.thresholds[least_share]) return Clean{};

  // Rows of integers may also be labels, most of which are 0.
  const auto attends = [](trace::Role role, const trace::Span&) {
    return role == trace::Role::attention;
  };
  if (counts.is_marked ? !looks_up_tokens(rank) && !has_operator(rank, attends)
                       : !looks_up_batch(rank, counts))
    return Clean{};

  // Packing needs a mask between the sequences, so it is for what the simpler fix would leave.
  const bool trims = counts.positions - counts.longest >= (counts.positions - counts.tokens) / 2;
  Shrinker shrinker{rank, counts, (trims ? counts.longest : counts.tokens) / counts.positions,
                    trims};
  if (share_of(shrinker.saved_ns, rank.steady.total_ns()) < least_saving) return Clean{};
  const auto mean = [&](double positions) {
    return format_count(std::llround(positions / counts.rows));
  };
  const std::vector<BatchRequest> requests = find_batches(rank).requests;
  const std::string loader = requests.empty() ? "" : rank.user_location(requests.back().span);
  Finding finding{
      .title = "Most of each batch is padding",
      .summary = fmt::format(
          "{} of the positions are padding: a row has {}, of which {} are tokens, "
          "and the longest of a batch has {}",
          format_share(share), mean(counts.positions), mean(counts.tokens), mean(counts.longest)),
      .location = loader.empty() ? shrinker.first_line : loader,
      .fix = trims
                 ? "Pad each batch only to its longest sequence, as pad_sequence does, or a "
                   "tokenizer with padding=\"longest\"."
                 : "Pack several sequences into each row, with a mask between them. The longest of "
                   "a batch is too long for shorter padding to help.",
      .assumption =
          trims ? "Assumes that work shrinks with the length, and attention with its square."
                : "Assumes that work shrinks with the number of rows.",
      .evidence = {{"padding_share", share},
                   {"share_left_at_longest", counts.longest / counts.positions},
                   {"batches_counted", counts.batches}},
      .observed_ns = shrinker.saved_ns};
  return Diagnosis{std::move(finding), std::move(shrinker.edit)};
}

}  // namespace

Rule padding_rule() {
  return {.name = "padding",
          .needs = {Need::detail, Need::operators},
          .thresholds = {least_share},
          .check = check,
          .lever = Lever::amount};
}

}  // namespace stepscope::analyzer
