#include "analyzer/evidence/traffic/transfers.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "analyzer/link/issuers.h"
#include "dialects/gpu/kernel_names.h"
#include "dialects/pytorch/names.h"

namespace stepscope::analyzer {
namespace {

using pytorch::Duty;
using trace::Kind;
using trace::Wrapper;
using When = Transfer::When;

// A loss or some metrics are no larger, and the gradients of a model no smaller.
constexpr std::int64_t largest_figures_bytes = 1024;
constexpr std::int64_t fewest_gradient_bytes = 16384;
// Where sizes were not recorded, so many reductions after a backward pass are of gradients.
constexpr std::int64_t fewest_gradients = 4;

bool is_reduction(const Transfer& transfer) {
  return transfer.traffic == Traffic::all_reduce || transfer.traffic == Traffic::reduce_scatter;
}

std::int64_t count_of(std::span<const Transfer> all, auto test) {
  return std::ranges::count_if(all, test);
}

}  // namespace

// What is around a collective's call.
struct Transfers::Caller {
  std::optional<Wrapper> wrapper;
  bool normalizes = false;
  bool is_hook = false;      // Autograd calls it, between its nodes or for a leaf.
  bool is_function = false;  // It is inside an operator or a node.
};

Transfers::Transfers(const LinkedRank& linked)
    : rank{linked},
      calls{describe_calls(linked)},
      passes{find_backward_passes(linked)},
      updates{find_updates(linked, all_time)} {
  read_signs();
  const std::vector<SpanIndex> issuers = find_issuers(rank);
  all.reserve(issuers.size());
  for (std::size_t at = 0; at < issuers.size(); ++at) {
    const Call& call = calls.calls[at];
    Transfer& transfer = all.emplace_back(Transfer{.collective = at,
                                                   .issuer = issuers[at],
                                                   .kind = &calls.kinds[call.kind],
                                                   .is_steady = call.period.has_value(),
                                                   .exposed_ns = call.exposed_ns});
    place(transfer);
    classify(transfer);
  }
  settle_reductions();
  settle_exchanges();
  find_redundant();
}

void Transfers::read_signs() {
  signs_.resize(rank.catalog.site_count());
  for (const trace::Span& span : rank.events.spans) {
    std::optional<pytorch::WrapperSign>& sign = signs_[static_cast<std::size_t>(span.site)];
    if (sign) continue;
    sign = pytorch::sign_of(rank.name(span));
    libraries_.insert(pytorch::library_of_operator(rank.name(span)));
    if (sign->wrapper) wrappers_.insert(*sign->wrapper);
    if (sign->wrapper != Wrapper::ddp) continue;
    (sign->duty == Duty::reduces ? has_reducer_ : has_ddp_module_) = true;
  }
  for (const Frame& frame : rank.stacks.frames)
    libraries_.insert(pytorch::library_of_file(frame.file));
  for (const auto& [wrapper, location] : calls.layout.wrappers) wrappers_.insert(wrapper);
  if (has(pytorch::Library::deepspeed)) wrappers_.insert(Wrapper::deepspeed);
}

const pytorch::WrapperSign& Transfers::sign_of(SpanIndex span) const {
  return *signs_[static_cast<std::size_t>(rank.events.spans[span].site)];
}

void Transfers::place(Transfer& transfer) const {
  const Collective& collective = rank.collectives[transfer.collective];
  transfer.issued_ns = collective.time.start_ns;
  if (collective.kernel != no_gpu_event) {
    transfer.issued_ns = rank.launches[collective.kernel].issued_ns;
  } else if (transfer.issuer != no_span) {
    transfer.issued_ns = rank.events.spans[transfer.issuer].start_ns;
  }
  const auto pass =
      std::ranges::upper_bound(passes, transfer.issued_ns, {}, &BackwardPass::until_ns);
  transfer.pass = static_cast<std::size_t>(pass - passes.begin());
  if (pass == passes.end() || transfer.issued_ns < pass->forward_ns) return;
  transfer.when = transfer.issued_ns < pass->time.start_ns ? When::forward : When::after_backward;
  if (pass->time.contains(transfer.issued_ns)) transfer.when = When::backward;
}

Transfers::Caller Transfers::caller_of(const Transfer& transfer) const {
  Caller caller;
  for (SpanIndex index = transfer.issuer; index != no_span; index = rank.nesting.parent[index]) {
    const trace::Span& span = rank.events.spans[index];
    const trace::Site& site = rank.site(span);
    const auto& [wrapper, duty] = sign_of(index);
    if (!caller.wrapper) caller.wrapper = wrapper;
    caller.normalizes |= duty == Duty::normalizes;
    if (caller.is_hook || caller.is_function || site.role == trace::Role::collective ||
        duty == Duty::asks || duty == Duty::passes_on)
      continue;
    caller.is_hook = pytorch::is_backward(rank.name(span));
    caller.is_function = !caller.is_hook &&
                         (site.kind == Kind::op || site.kind == Kind::backward) &&
                         span.sequence != trace::absent;
  }
  return caller;
}

void Transfers::classify(Transfer& transfer) const {
  const GpuIndex event = rank.collectives[transfer.collective].kernel;
  const std::string_view kernel = event == no_gpu_event ? "" : rank.name(rank.events.gpu[event]);
  // The call knows better than the library, which may make one collective of another.
  const bool has_call = transfer.issuer != no_span && sign_of(transfer.issuer).duty == Duty::asks;
  const std::string_view name =
      has_call ? rank.name(rank.events.spans[transfer.issuer]) : transfer.kind->name;
  transfer.traffic = traffic_of(name);
  const Caller caller = caller_of(transfer);
  const bool is_fsdp = caller.wrapper == Wrapper::fsdp1 || caller.wrapper == Wrapper::fsdp2;
  // DTensor also sums the norm of FSDP's gradients, after the backward pass.
  const bool is_of_layer =
      caller.wrapper == Wrapper::tensor_parallel && transfer.when != When::after_backward;

  if (exchanges_tokens(kernel)) {
    transfer.load = Load::tokens;
  } else if (uses_user_buffers(kernel) || is_of_layer) {
    transfer.wrapper = Wrapper::tensor_parallel;
    transfer.load = transfer.traffic == Traffic::all_to_all ? Load::other : Load::activations;
  } else if (pytorch::is_barrier(name)) {
    transfer.load = Load::barrier;
  } else if (transfer.kind->pattern == CallKind::Pattern::pair ||
             pytorch::is_batch_of_pairs(kernel, name)) {
    transfer.load = Load::stage;
  } else if (caller.normalizes) {
    transfer.load = Load::statistics;
  } else if (is_fsdp) {
    transfer.wrapper = caller.wrapper;
    transfer.load = is_reduction(transfer) ? Load::gradients : Load::weights;
  } else {
    transfer.load = load_of_own(transfer, caller);
    const bool is_of_model = transfer.load == Load::gradients || transfer.load == Load::weights;
    if (is_of_model && has(Wrapper::deepspeed)) {
      transfer.wrapper = Wrapper::deepspeed;
    } else if (transfer.load == Load::buffers ||
               (is_of_model && transfer.when == When::backward && has(Wrapper::ddp))) {
      transfer.wrapper = Wrapper::ddp;
    }
  }
}

// settle_reductions() corrects this by what the other calls show.
Load Transfers::load_of_own(const Transfer& transfer, const Caller& caller) const {
  if (caller.wrapper == Wrapper::tensor_parallel) return Load::other;
  const bool is_tiny = transfer.kind->bytes && transfer.bytes() <= largest_figures_bytes;
  if (is_reduction(transfer)) {
    if (caller.is_hook) return Load::gradients;
    if (!caller.is_function && transfer.when == When::after_backward) return Load::gradients;
    if (transfer.issuer == no_span) return is_tiny ? Load::figures : Load::gradients;
  }
  if (transfer.traffic == Traffic::all_gather && has(Wrapper::deepspeed) && !is_tiny)
    return Load::weights;
  if (transfer.traffic == Traffic::one_way && caller.wrapper == Wrapper::ddp) return Load::buffers;
  if (transfer.traffic == Traffic::all_to_all) return Load::other;
  if (is_tiny && !caller.is_function && transfer.when != When::backward) return Load::figures;
  const bool is_in_model = transfer.when == When::forward || transfer.when == When::backward;
  return is_in_model && transfer.traffic != Traffic::one_way ? Load::activations : Load::other;
}

void Transfers::settle_reductions() {
  using Size = std::pair<std::string_view, std::int64_t>;
  const auto size_of = [](const Transfer& each) {
    return Size{each.kind->group.name, each.bytes()};
  };
  std::set<Size> forward_sizes;
  std::int64_t forward_reductions = 0;
  std::map<std::pair<std::size_t, trace::SiteId>, std::int64_t> bytes_by_line;
  const auto line_of = [this](const Transfer& each) {
    return std::pair{each.pass, rank.attribution.of(each.issuer).place};
  };
  for (const Transfer& each : all) {
    if (each.load == Load::activations && each.when == When::forward && is_reduction(each)) {
      if (each.kind->bytes || !has(Wrapper::ddp)) forward_sizes.insert(size_of(each));
      ++forward_reductions;
    }
    if (each.load == Load::gradients && each.when == When::after_backward)
      bytes_by_line[line_of(each)] +=
          each.kind->bytes.value_or(fewest_gradient_bytes / fewest_gradients);
  }
  // Features that a loss gathers are activations too, but of no divided layer.
  const bool has_divided_layers =
      forward_reductions >= std::max<std::int64_t>(std::ssize(passes), 1);
  for (Transfer& each : all) {
    const bool is_guess = !each.wrapper || each.wrapper == Wrapper::ddp;
    if (each.load == Load::activations && !each.wrapper && !has_divided_layers) {
      each.load = Load::other;
    } else if (each.load != Load::gradients || !is_guess) {
      continue;
    } else if (each.when == When::backward && forward_sizes.contains(size_of(each))) {
      each.load = Load::activations;
      each.wrapper.reset();
    } else if (each.when == When::after_backward && each.issuer != no_span &&
               bytes_by_line[line_of(each)] < fewest_gradient_bytes) {
      each.load = Load::figures;
    }
  }
}

void Transfers::settle_exchanges() {
  const auto pairs_at = [this](When when) {
    return count_of(
        all, [&](const Transfer& each) { return each.load == Load::stage && each.when == when; });
  };
  // Ring attention passes its keys on in every layer, and a stage only at its two ends.
  const bool is_ring = pairs_at(When::backward) > 2 * std::ssize(passes);
  const bool is_pipeline = calls.layout.pipeline || pairs_at(When::forward) > 0 ||
                           (pairs_at(When::between_steps) > 0 &&
                            pairs_at(When::after_backward) + pairs_at(When::backward) > 0);
  const auto is_exchange = [](const Transfer& each) { return each.traffic == Traffic::all_to_all; };
  // Each layer of experts sends gradients there and back. Tables of embeddings send them one way,
  // though they exchange much more in the forward pass.
  const std::int64_t exchanges = count_of(all, is_exchange);
  const std::int64_t backward_exchanges = count_of(
      all, [&](const Transfer& each) { return is_exchange(each) && each.when == When::backward; });
  const bool has_experts =
      backward_exchanges >= 2 * std::max<std::int64_t>(std::ssize(passes), 1) &&
      3 * backward_exchanges >= exchanges;
  for (Transfer& each : all) {
    if (is_exchange(each) && has_experts) each.load = Load::tokens;
    if (each.load != Load::stage) continue;
    const bool is_in_layer =
        is_ring && (each.when == When::backward || caller_of(each).is_function);
    if (passes.empty() || !is_pipeline || is_in_layer) each.load = Load::other;
  }
}

// Two passes that make the same reductions, for the same modules, reduce the same gradients.
void Transfers::find_redundant() {
  using Round = std::vector<std::tuple<const CallKind*, ModuleIndex>>;
  std::map<std::size_t, Round> rounds;  // By pass.
  const auto is_of_a_pass = [](const Transfer& each) {
    return each.load == Load::gradients && each.when >= When::backward;
  };
  for (const Transfer& each : all | std::views::filter(is_of_a_pass))
    rounds[each.pass].emplace_back(each.kind, rank.attribution.of(each.issuer).module);
  // A rank with several stages of a pipeline reduces once for each, and they may well be alike.
  const bool is_stage = std::ranges::count(all, Load::stage, &Transfer::load) > 0;
  if (updates.empty() || (is_stage && 4 * rounds.size() < 3 * passes.size())) return;

  std::map<std::pair<std::size_t, Round>, std::vector<std::size_t>> alike;
  for (auto& [pass, round] : rounds) {
    std::ranges::sort(round);  // A library's threads may start two in either order.
    alike[{update_at(passes[pass].time.start_ns), std::move(round)}].push_back(pass);
  }
  std::vector<bool> is_redundant(passes.size());
  for (const auto& [key, repeats] : alike) {
    const Update& update = updates[std::min(key.first, updates.size() - 1)];
    // Each optimizer may have a model of its own, and so may an optimizer that calls a closure.
    const std::int64_t optimizers =
        std::ranges::count_if(rank.spans_in(update.time), [&](SpanIndex span) {
          const auto is_update = [&](const trace::Span& each) {
            return rank.site(each).role == trace::Role::optimizer_step;
          };
          return is_update(rank.events.spans[span]) &&
                 rank.enclosing(rank.nesting.parent[span], is_update) == no_span;
        });
    const bool is_in_closure = key.first > 0 && updates[key.first - 1].time.contains(
                                                    passes[repeats.front()].time.start_ns);
    if (std::ssize(repeats) <= optimizers || is_in_closure) continue;
    for (std::size_t at = 0; at + 1 < repeats.size(); ++at) is_redundant[repeats[at]] = true;
  }
  for (Transfer& each : all) each.is_redundant = is_of_a_pass(each) && is_redundant[each.pass];
}

std::size_t Transfers::update_at(std::int64_t time_ns) const {
  return static_cast<std::size_t>(
      std::ranges::upper_bound(updates, time_ns, {},
                               [](const Update& each) { return each.time.start_ns; }) -
      updates.begin());
}

std::int64_t Transfers::steady_passes() const {
  return std::ranges::count_if(passes, [this](const BackwardPass& pass) {
    return rank.steady.contains(pass.time.start_ns);
  });
}

std::int64_t Transfers::stage_transfer_ns() const {
  std::optional<std::int64_t> shortest_ns;
  for (const Transfer& each : all) {
    const std::int64_t ns = rank.collectives[each.collective].time.duration_ns();
    if (each.load == Load::stage) shortest_ns = std::min(ns, shortest_ns.value_or(ns));
  }
  return shortest_ns.value_or(0);
}

// A hook has the line of some forward operator, which is not what made it run.
std::string Transfers::location(const Transfer& transfer) const {
  if (transfer.load == Load::gradients && transfer.when == When::backward) {
    std::string line = rank.user_location(passes[transfer.pass].call);
    if (!line.empty()) return line;
  }
  return rank.user_location(transfer.issuer);
}

}  // namespace stepscope::analyzer
