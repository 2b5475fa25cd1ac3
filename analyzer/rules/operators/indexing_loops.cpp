#include "analyzer/rules/operators/indexing_loops.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>
#include <utility>

#include "dialects/pytorch/memory_names.h"

namespace stepscope::analyzer {
namespace {

using trace::Role;
using Calls = std::span<const SpanIndex>;

constexpr std::size_t longest_body = 32;  // Calls from one select to the next.
// Up to about this many elements, calling an operator costs more than its arithmetic.
constexpr double longest_row = 1024;

class LoopFinder {
 public:
  LoopFinder(const LinkedRank& rank, const Operators& operators, std::int64_t least_repeats)
      : rank_{rank}, operators_{operators}, least_repeats_{least_repeats} {}

  void search(Calls calls, std::vector<IndexingLoop>& loops) const {
    for (std::size_t first = 0; first < calls.size();) {
      if (auto loop = iteration_in(calls.subspan(first))) {
        first += loop->calls.size();
        loops.push_back(std::move(*loop));
        continue;
      }
      if (!is_select(calls[first]) || !is_light(calls[first])) {
        ++first;
        continue;
      }
      std::size_t last = first;  // The last select of the run.
      std::size_t end = first + 1;
      for (; end < calls.size() && end - last <= longest_body && is_light(calls[end]); ++end) {
        if (is_select(calls[end])) last = end;
      }
      if (auto loop = loop_in(calls.subspan(first, end - first), last + 1 - first))
        loops.push_back(std::move(*loop));
      first = end;
    }
  }

 private:
  bool is_select(SpanIndex call) const { return operators_.form(call) == Form::select; }
  trace::TextId name_of(SpanIndex call) const { return rank_.site(rank_.events.spans[call]).name; }

  bool looks_up_table(SpanIndex call) const {
    const auto [entry, is_new] = lookups_.try_emplace(name_of(call));
    if (is_new)
      entry->second =
          pytorch::traits_of(rank_.catalog[entry->first]).has(pytorch::Trait::table_lookup);
    return entry->second;
  }

  // A loop around real work, as over the time steps of a recurrent layer, is no fault. Nor is a
  // data set's indexing of its examples.
  bool is_light(SpanIndex call) const {
    const Phase phase = rank_.attribution.of(call).phase;
    if (phase == Phase::backward || phase == Phase::data) return false;
    const auto is_heavy = [this](SpanIndex at) {
      const Role role = operators_.role(at);
      return role == Role::matmul || role == Role::convolution || role == Role::attention ||
             role == Role::normalization || looks_up_table(at);
    };
    return !is_heavy(call) && std::ranges::none_of(operators_.inside(call), is_heavy);
  }

  // The number of calls after which nearly all of them come again, or 0.
  std::size_t period_of(Calls run) const {
    for (std::size_t period = 1; period <= 2 * longest_body && 2 * period < run.size(); ++period) {
      if (!is_select(run[period])) continue;
      std::size_t misses = 0;
      for (std::size_t at = period; at < run.size(); ++at)
        misses += name_of(run[at]) != name_of(run[at - period]);
      if (misses * 10 <= run.size() - period) return period;
    }
    return 0;
  }

  // The dimension that a select drops is not recorded, but must be as long as the loop.
  bool has_short_rows(SpanIndex select, std::int64_t repeats) const {
    const Shape shape = operators_.first_shape(select);
    if (shape.size() < 2) return true;
    const std::int64_t rows = std::ranges::min(shape, {}, [&](std::int64_t size) {
      return std::abs(static_cast<double>(size) - static_cast<double>(repeats));
    });
    return rows >= least_repeats_ && elements_of(shape) <= longest_row * static_cast<double>(rows);
  }

  // Whether an operator works on a large tensor, which would be the real cost of the loop.
  bool computes_much(SpanIndex call) const {
    const Role role = operators_.role(call);
    return !is_select(call) && role != Role::view && role != Role::indexing &&
           elements_of(operators_.first_shape(call)) > 16 * longest_row;
  }

  // `length` reaches to the last select; the rest of its turn follows.
  std::optional<IndexingLoop> loop_in(Calls calls, std::size_t length) const {
    if (std::cmp_less(length, least_repeats_)) return std::nullopt;
    const std::size_t period = period_of(calls.first(length));
    const std::int64_t elements = std::ranges::count_if(calls, [this](SpanIndex call) {
      return is_select(call) && operators_.first_shape(call).size() == 1;
    });
    // A body that branches has no period. It is taken to index up to three elements.
    const auto repeats =
        period > 0 ? static_cast<std::int64_t>((length + period - 1) / period) : elements / 3;
    if (repeats < std::max<std::int64_t>(least_repeats_, 2)) return std::nullopt;
    if (elements < repeats && !has_short_rows(calls.front(), repeats)) return std::nullopt;

    while (period > 0 && length < calls.size() &&
           name_of(calls[length]) == name_of(calls[length - period]))
      ++length;
    return unless_it_computes_much(calls.first(length), repeats);
  }

  // `for x in tensor` makes all of its selects at once, and then has a turn for each.
  std::optional<IndexingLoop> iteration_in(Calls calls) const {
    if (operators_.form(calls.front()) != Form::unbind) return std::nullopt;
    const std::int64_t repeats = std::ranges::count_if(
        operators_.inside(calls.front()), [this](SpanIndex call) { return is_select(call); });
    if (repeats < std::max<std::int64_t>(least_repeats_, 2) ||
        !has_short_rows(calls.front(), repeats))
      return std::nullopt;
    const Calls rest = calls.subspan(1);
    const auto name = [this](SpanIndex call) { return name_of(call); };
    for (std::size_t period = 1; period <= longest_body; ++period) {
      const std::size_t length = period * static_cast<std::size_t>(repeats);
      if (length > rest.size()) break;
      if (!std::ranges::equal(rest.first(length - period), rest.subspan(period, length - period),
                              {}, name, name))
        continue;
      if (!std::ranges::all_of(rest.first(period), [this](SpanIndex at) { return is_light(at); }))
        break;
      return unless_it_computes_much(calls.first(1 + length), repeats);
    }
    return std::nullopt;
  }

  std::optional<IndexingLoop> unless_it_computes_much(Calls calls, std::int64_t repeats) const {
    if (2 * std::ranges::count_if(calls, [this](SpanIndex call) { return computes_much(call); }) >=
        repeats)
      return std::nullopt;
    return IndexingLoop{{calls.begin(), calls.end()}, repeats};
  }

  const LinkedRank& rank_;
  const Operators& operators_;
  std::int64_t least_repeats_;
  mutable std::unordered_map<trace::TextId, bool> lookups_;
};

}  // namespace

std::vector<IndexingLoop> find_indexing_loops(const LinkedRank& rank, const Operators& operators,
                                              std::int64_t least_repeats) {
  std::vector<IndexingLoop> loops;
  if (!operators.has(Form::select)) return loops;
  const LoopFinder finder{rank, operators, least_repeats};
  for (const Interval& period : rank.periods) {
    std::map<trace::ThreadId, std::int64_t> selects;
    for (const SpanIndex at : rank.spans_in(period)) {
      const trace::Span& span = rank.events.spans[at];
      if (operators.form(at) == Form::select && rank.is_in_loop(span)) ++selects[span.thread];
    }
    for (const auto& [thread, count] : selects) {
      if (count >= least_repeats) finder.search(operators.calls(thread, period), loops);
    }
  }
  std::ranges::sort(loops, {}, [](const IndexingLoop& loop) { return loop.calls.front(); });
  return loops;
}

}  // namespace stepscope::analyzer
