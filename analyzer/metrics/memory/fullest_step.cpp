// Chooses the step that the advice on memory is about, and cuts it out of the trace.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "analyzer/link/operator_costs.h"
#include "analyzer/link/wrapper_hooks.h"
#include "analyzer/metrics/memory/memory_step.h"
#include "dialects/arguments.h"
#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;
using trace::MemoryEvent;

// To either side of the peak, where nothing divides a trace into steps.
constexpr std::size_t most_events = 100'000;
// Of the highest. A later step is the better sample, since the first ones also set things up.
constexpr double nearly_as_full = 0.98;

struct Window {
  std::size_t from = 0;  // In the rank's memory events.
  std::size_t to = 0;
  MemorySample known;  // A level in it.
};

double elements_in(const Shape& shape) {
  double elements = 1;
  for (const std::int64_t size : shape)
    elements = std::min(elements * static_cast<double>(size), 0x1p62);
  return elements;
}

class Cutter {
 public:
  Cutter(const LinkedRank& rank, const MemoryUse& use, const Window& window)
      : rank_{rank}, device_{rank, use.device}, window_{window} {
    step_.passes.resize(window.to - window.from + 2);
    step_.first_event = window.from;
    step_.time = {event(window.from).time_ns, event(window.to - 1).time_ns + 1};
    step_.is_on_host = is_host_label(use.device);
  }

  MemoryStep cut() && {
    for (const Block& block : rank_.allocations.blocks) add(block);
    const MemoryEvent& last = event(window_.to - 1);
    if (last.action == trace::MemoryAction::out_of_memory) add_request(last);
    // Between two allocations, the pass of the earlier goes on.
    for (Tick tick = 1; tick < step_.end(); ++tick) {
      if (step_.passes[tick] == Pass::none) step_.passes[tick] = step_.passes[tick - 1];
    }
    step_.add({{.bytes = static_cast<double>(window_.known.total_bytes) - seen_bytes_,
                .freed = step_.end()}});
    read_spans();
    find_old_batch();
    label_tensors(step_);
    keep_data_sets();
    return std::move(step_);
  }

 private:
  const MemoryEvent& event(std::size_t at) const { return rank_.events.memory[at]; }

  Tick tick_of(std::size_t at) const {
    return at < window_.from ? 0 : std::min(at - window_.from + 1, step_.end());
  }

  pytorch::Traits traits_of(trace::SiteId site) {
    const auto [entry, is_new] = traits_.try_emplace(site);
    if (is_new) entry->second = pytorch::traits_of(rank_.catalog.name(site));
    return entry->second;
  }

  void add(const Block& block) {
    const bool is_seen = block.made != no_memory_event;
    if (block.freed < window_.from || (is_seen && block.made >= window_.to)) return;
    const MemoryEvent& first = event(is_seen ? block.made : block.freed);
    const auto source = static_cast<std::size_t>(rank_.catalog.source_of(first));
    if (!device_.contains(first.device) ||
        rank_.allocations.source_ends_ns[source] < window_.known.time_ns) {
      return;
    }
    const bool is_new = is_seen && first.action == trace::MemoryAction::allocate;
    Tensor tensor{
        .bytes = static_cast<double>(first.bytes),
        .made = is_new ? tick_of(block.made) : 0,
        .freed = tick_of(block.freed),
        // A timeline takes a tensor's category away when backward overwrites it.
        .category = block.category == Category::unknown ? first.category : block.category};
    if (is_seen) {
      tensor.maker = maker_of(rank_, block);
      // What a hook makes for a layer's backward pass is freed by checkpointing that layer.
      const std::string_view path = rank_.attribution.modules[tensor.maker.module].path;
      tensor.module = path.empty() || WrapperHooks::is_owner(path)
                          ? rank_.catalog[tensor.maker.declared_module]
                          : path;
    }
    if (tensor.made > 0) {
      tensor.traits = traits_of(tensor.maker.op);
      const SpanIndex outermost = requesting_operator(rank_, block.made_in);
      for (SpanIndex at = block.made_in; at != no_span && at >= outermost;
           at = rank_.nesting.parent[at])
        tensor.traits.add(traits_of(rank_.events.spans[at].site));
      step_.passes[tensor.made] = pass_of(block, tensor.category);
    }
    if (tensor.is_live_at(window_.known.events - window_.from)) seen_bytes_ += tensor.bytes;
    step_.tensors.push_back(tensor);
  }

  void add_request(const MemoryEvent& failure) {
    const bool has_place = rank_.catalog[failure.owner].file != trace::TextId{};
    step_.is_cut_short = true;
    step_.tensors.push_back(
        {.bytes = static_cast<double>(failure.bytes),
         .made = step_.end() - 1,
         .freed = step_.end(),
         .maker = {.op = failure.owner, .place = has_place ? failure.owner : trace::SiteId{}},
         .module = rank_.catalog[failure.module],
         .traits = traits_of(failure.owner)});
  }

  Pass pass_of(const Block& block, Category category) const {
    const Phase phase = rank_.attribution.of(block.made_in).phase;
    if (phase == Phase::backward) return Pass::backward;
    switch (category) {
      case Category::activation: return Pass::forward;
      case Category::gradient: return phase == Phase::forward ? Pass::none : Pass::backward;
      case Category::autograd_detail: return Pass::backward;
      case Category::optimizer_state: return Pass::update;
      // Only an optimizer's scratch is called that in a source without operators.
      case Category::temporary:
        return phase == Phase::optimizer ||
                       (block.made_in == no_span && event(block.made).owner != trace::SiteId{} &&
                        rank_.events.facts.tool == trace::Tool::unknown)
                   ? Pass::update
                   : Pass::none;
      default: return Pass::none;
    }
  }

  // The first operator that reads a batch has it as its leading dimension.
  void read_batch(const trace::Span& span) {
    const bool looks_up = traits_of(span.site).has(Trait::embedding);
    if (!looks_up && !traits_of(span.site).has(Trait::product)) return;
    const std::vector<Shape> shapes = input_shapes(rank_.catalog, span.arguments);
    if (shapes.size() < 2) return;
    // Frameworks differ in whether the table or the indices come first, and positions have no
    // batch.
    const bool is_table_first =
        looks_up && rank_.events.facts.framework == trace::Framework::pytorch;
    const Shape& batch = shapes[is_table_first ? 1 : 0];
    if (batch.size() >= 2 && batch[0] > 0)
      step_.batch = std::max(step_.batch.value_or(0), batch[0]);
    if (!looks_up) batch_shape_ = batch;
    batch_elements_ = std::max(batch_elements_, elements_in(batch));
    if (batch.size() == (looks_up ? 2U : 3U)) second_size_ = batch[1];
    if (const Shape& table = shapes[is_table_first ? 0 : 1]; looks_up && !table.empty())
      step_.logits_bytes =
          std::max(step_.logits_bytes, 4 * static_cast<double>(table[0]) * elements_in(batch));
    is_batch_read_ = step_.batch > 1 || (step_.batch && !looks_up);
  }

  // A sequence may have its length first. Attention shows the length, and a recurrent layer
  // leaves it open.
  void doubt_batch(const trace::Span& span) {
    if (!step_.batch || !second_size_ || second_size_ == step_.batch) return;
    bool is_unsure = traits_of(span.site).has(Trait::recurrent);
    if (rank_.site(span).role == trace::Role::attention ||
        traits_of(span.site).has(Trait::softmax)) {
      const std::vector<Shape> shapes = input_shapes(rank_.catalog, span.arguments);
      is_unsure = !shapes.empty() && shapes[0].size() >= 3 && shapes[0][0] != step_.batch &&
                  shapes[0].end()[-2] == step_.batch;
    }
    if (is_unsure) step_.batch.reset();
  }

  // An input that outlasts the step and is much larger than the batch is what batches are cut from.
  void keep_data_sets() {
    constexpr double most_bytes_an_element = 12;
    if (batch_elements_ <= 0) return;
    for (Tensor& tensor : step_.tensors) {
      if (tensor.category == Category::input && tensor.made == 0 && tensor.freed == step_.end() &&
          tensor.bytes > most_bytes_an_element * batch_elements_)
        tensor.is_per_sample = false;
    }
  }

  // A benchmark makes its one batch before the trace begins.
  void find_old_batch() {
    if (batch_shape_.empty() || step_.peak_of(Category::input) > 0) return;
    const double bytes =
        elements_in(batch_shape_) * (step_.precision == trace::Precision::fp32 ? 4 : 2);
    if (bytes <= 0 || bytes > step_.peak_of(Category::unknown)) return;
    step_.add({{.bytes = bytes, .freed = step_.end(), .category = Category::input},
               {.bytes = -bytes, .freed = step_.end()}});
  }

  void read_spans() {
    std::map<trace::Precision, int> products;
    Interval time = step_.time;
    if (const auto step =
            std::ranges::upper_bound(rank_.steps, time.start_ns, {}, &trace::Step::start_ns);
        step != rank_.steps.begin() && std::prev(step)->end_ns() > time.start_ns) {
      time = {std::prev(step)->start_ns, std::max(time.end_ns, std::prev(step)->end_ns())};
    } else if (window_.from == 0) {
      time.start_ns = 0;
    }
    for (const SpanIndex at : rank_.spans_in(time)) {
      const trace::Span& span = rank_.events.spans[at];
      const trace::Site& site = rank_.site(span);
      if (!trace::is_operation(site.kind) || !rank_.is_in_loop(span)) continue;
      step_.traits.add(traits_of(span.site));
      if (is_matrix_work(site.role)) ++products[input_precision(rank_.catalog, span.arguments)];
      if (!is_batch_read_ && rank_.attribution.of(at).phase == Phase::forward) read_batch(span);
      if (rank_.attribution.of(at).phase == Phase::forward) doubt_batch(span);
    }
    products.erase(trace::Precision::unknown);
    if (products.empty()) return;
    step_.precision =
        std::ranges::max_element(products, {}, [](const auto& each) { return each.second; })->first;
  }

  const LinkedRank& rank_;
  DeviceSet device_;
  Window window_;
  MemoryStep step_;
  double seen_bytes_ = 0;  // At the known level.
  bool is_batch_read_ = false;
  Shape batch_shape_;
  double batch_elements_ = 0;
  std::optional<std::int64_t> second_size_;  // Of a batch of sequences.
  std::unordered_map<trace::SiteId, pytorch::Traits> traits_;
};

std::size_t events_before(const LinkedRank& rank, std::int64_t time_ns) {
  const auto& events = rank.events.memory;
  return static_cast<std::size_t>(
      std::ranges::lower_bound(events, time_ns, {}, &MemoryEvent::time_ns) - events.begin());
}

std::optional<MemoryStep> cut(const LinkedRank& rank, const MemoryUse& use, Window window) {
  if (window.from >= window.to || window.known.events < window.from) return std::nullopt;
  if (tells_only_totals(rank, rank.events.memory[window.from])) return std::nullopt;
  return Cutter{rank, use, window}.cut();
}

double activations_at(const MemorySample& level) {
  return static_cast<double>(level.bytes[static_cast<std::size_t>(Category::activation)]);
}

// Without steps, what repeats may be only the layers of one pass, which keep their activations.
std::span<const MemoryPeriod> whole_periods(const MemoryUse& use) {
  const auto most =
      static_cast<double>(use.peak_by_category[static_cast<std::size_t>(Category::activation)]);
  const bool are_layers = std::ranges::any_of(use.periods, [&](const MemoryPeriod& period) {
    return !period.step && activations_at(period.end) > most / 2;
  });
  return are_layers ? std::span<const MemoryPeriod>{} : use.periods;
}

std::optional<MemoryStep> fullest_period(const LinkedRank& rank, const MemoryUse& use) {
  const auto is_whole = [&](const MemoryPeriod& period) {
    return !use.out_of_memory || !period.time.contains(use.out_of_memory->level.time_ns);
  };
  std::int64_t highest = 0;
  for (const MemoryPeriod& period : whole_periods(use))
    highest = std::max(highest, is_whole(period) ? period.peak_bytes : 0);
  for (const MemoryPeriod& period : whole_periods(use) | std::views::reverse) {
    if (is_whole(period) &&
        static_cast<double>(period.peak_bytes) >= nearly_as_full * static_cast<double>(highest))
      return cut(rank, use,
                 {events_before(rank, period.time.start_ns), period.end.events, period.end});
  }
  return std::nullopt;
}

// From the end of the period before that level to the start of the next, or to a failure.
std::optional<MemoryStep> around(const LinkedRank& rank, const MemoryUse& use,
                                 const MemorySample& level) {
  Window window{level.events - std::min(level.events, most_events),
                std::min(level.events + most_events, rank.events.memory.size()), level};
  for (const MemoryPeriod& period : whole_periods(use)) {
    if (period.end.events < level.events) window.from = std::max(window.from, period.end.events);
    if (period.time.start_ns > level.time_ns)
      window.to = std::min(window.to, events_before(rank, period.time.start_ns));
  }
  if (use.out_of_memory) window.to = level.events;
  return cut(rank, use, window);
}

// PyTorch numbers the operators that build a graph.
bool only_infers(const LinkedRank& rank, const MemoryStep& step) {
  if (rank.events.facts.framework != trace::Framework::pytorch || step.has(Pass::backward) ||
      step.has(Pass::update) || step.peak_of(Category::optimizer_state) > 0)
    return false;
  bool has_products = false;
  for (const SpanIndex at : rank.spans_in(step.time)) {
    const trace::Span& span = rank.events.spans[at];
    if (!is_matrix_work(rank.site(span).role)) continue;
    if (span.sequence != trace::absent) return false;
    has_products = true;
  }
  return has_products;
}

// For a level that the step does not reach: a larger batch did that, or else something that stays.
void raise_to(MemoryStep& step, const MemorySample& level, double bytes) {
  if (step.peak() >= bytes) return;
  if (activations_at(level) > step.peak_of(Category::activation)) {
    step.scale_batch(std::max(step.batch_factor(bytes).value_or(1), 1.0));
  }
  step.add({{.bytes = std::max(bytes - step.peak(), 0.0), .freed = step.end()}});
}

}  // namespace

std::optional<MemoryStep> fullest_step(const LinkedRank& rank, const MemoryUse& use) {
  const MemorySample& level = use.out_of_memory ? use.out_of_memory->level : use.peak;
  const auto bytes = static_cast<double>(
      level.total_bytes + (use.out_of_memory ? use.out_of_memory->request.bytes : 0));
  std::optional<MemoryStep> step = fullest_period(rank, use);
  // A whole step tells more than a part of one, unless the part is unlike it.
  const bool is_unlike =
      !step || (!rank.undetailed.contains(level.time_ns) &&
                (use.out_of_memory ? activations_at(level) > step->peak_of(Category::activation) ||
                                         bytes > 1.5 * step->peak()
                                   : step->peak() < 0.9 * bytes));
  if (is_unlike) step = around(rank, use, level);
  if (!step) return step;
  if (step->is_cut_short && !only_infers(rank, *step))
    complete_step(*step, static_cast<double>(use.usable_bytes.value_or(0)));
  settle_state(*step);
  raise_to(*step, level, bytes);
  return step;
}

}  // namespace stepscope::analyzer
