#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "analyzer/link/passes.h"
#include "analyzer/link/wrapper_hooks.h"
#include "base/large_array.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;

// PyTorch gives an operator the number that the next node of its graph will get. So several may
// share one, and the last of them made the node.
std::vector<SpanIndex> link_backward(const LinkedRank& rank) {
  std::vector<SpanIndex> forward = large_array(rank.events.spans.size(), no_span);
  std::map<trace::SourceId, std::unordered_map<std::int64_t, SpanIndex>> by_sequence;
  for (SpanIndex index = 0; index < forward.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    const SpanIndex parent = rank.nesting.parent[index];
    if (parent != no_span) forward[index] = forward[parent];
    if (span.sequence == trace::absent) continue;

    auto& operators = by_sequence[rank.catalog.source_of(span)];
    const Kind kind = rank.site(span).kind;
    if (kind == Kind::op) operators[span.sequence] = index;
    if (kind != Kind::backward) continue;
    const auto found = operators.find(span.sequence);
    if (found != operators.end()) forward[index] = found->second;
  }
  return forward;
}

class ModuleTree {
 public:
  ModuleTree(const trace::Catalog& catalog, std::vector<Attribution::Module>& modules)
      : catalog_{catalog}, modules_{modules} {}

  // `caller` is the one that is running, if any.
  ModuleIndex of(const trace::Span& span, ModuleIndex caller) {
    if (span.module != trace::TextId{}) return declared(span.module, caller);
    const trace::Site& site = catalog_[span.site];
    return site.kind == Kind::module ? called(site.name, caller) : caller;
  }

  // A module whose whole path the source gives.
  ModuleIndex declared(trace::TextId path, ModuleIndex caller) {
    const auto [entry, is_new] = declared_.try_emplace(path);
    if (is_new) {
      const std::string_view text = catalog_[path];
      entry->second = find(std::string{text}, caller != no_module ? caller : above(text));
    }
    return entry->second;
  }

  // What stands for the module of a wrapper's hooks.
  ModuleIndex of_hooks(std::string_view owner) { return find(std::string{owner}, no_module); }
  bool is_of_hooks(ModuleIndex module) const {
    return WrapperHooks::is_owner(modules_[module].path);
  }

  // One that is only known by its frame, such as "nn.Module: Conv2d_1", and by its caller.
  ModuleIndex called(trace::TextId frame, ModuleIndex caller) {
    const auto [entry, is_new] = called_.try_emplace({frame, caller});
    if (is_new) {
      std::string_view name = catalog_[frame];
      name.remove_prefix(name.rfind(' ') + 1);
      const std::string& outer = modules_[caller].path;
      entry->second = outer.size() > longest_path
                          ? caller
                          : find(outer + (outer.empty() ? "" : ".") + std::string{name}, caller);
    }
    return entry->second;
  }

 private:
  // Deeper modules count as their caller, since paths grow with the square of the depth.
  static constexpr std::size_t longest_path = 1000;

  ModuleIndex find(std::string path, ModuleIndex parent) {
    const auto [entry, is_new] = by_path_.try_emplace(path, modules_.size());
    if (is_new) modules_.push_back({std::move(path), parent});
    return entry->second;
  }

  // The module whose path is this one's without its last part.
  ModuleIndex above(std::string_view path) {
    ModuleIndex parent = no_module;
    for (std::size_t dot = path.find('.', 1); dot < longest_path; dot = path.find('.', dot + 1)) {
      parent = find(std::string{path.substr(0, dot)}, parent);
    }
    return parent;
  }

  const trace::Catalog& catalog_;
  std::vector<Attribution::Module>& modules_;
  std::unordered_map<std::string, ModuleIndex> by_path_;
  std::unordered_map<trace::TextId, ModuleIndex> declared_;
  std::map<std::pair<trace::TextId, ModuleIndex>, ModuleIndex> called_;
};

std::optional<Phase> declared_phase(const trace::Site& site) {
  if (site.kind == Kind::backward || site.role == Role::backward_pass) return Phase::backward;
  if (site.role == Role::optimizer_step || site.role == Role::zero_grad) return Phase::optimizer;
  if (site.role == Role::loader_wait || site.role == Role::loader_work) return Phase::data;
  return std::nullopt;
}

// Nothing marks a forward pass. It begins with a module, or an operator that is differentiated
// later, and lasts until another phase begins. Where no operator is known to be differentiated,
// it also begins after each update and batch. A trace without operators has no forward pass.
class Phases {
 public:
  Phases(const LinkedRank& rank, std::span<const SpanIndex> forward)
      : rank_{rank}, is_differentiated_(forward.size()), threads_(rank.catalog.threads.size()) {
    for (SpanIndex op : forward) {
      for (; op != no_span && kind_of(op) == Kind::op && !is_differentiated_[op];
           op = rank.nesting.parent[op]) {
        is_differentiated_[op] = true;
        has_links_ = true;
      }
    }
    guesses_forward_ =
        !has_links_ && std::ranges::any_of(rank.events.spans, [&](const trace::Span& span) {
          return rank.site(span).kind == Kind::op;
        });
    in_forward_ = guesses_forward_;
    find_autograd_threads();
  }

  // To be called for each span in order. `outer` is the phase of its parent.
  Phase of(SpanIndex index, Phase outer) {
    const trace::Span& span = rank_.events.spans[index];
    const trace::Site& site = rank_.site(span);
    Thread& thread = threads_[static_cast<std::size_t>(span.thread)];
    // A closure runs a whole step inside the optimizer's.
    const bool starts_forward = site.kind == Kind::module || is_differentiated_[index];
    if (const auto phase = declared_phase(site)) {
      if (rank_.is_in_loop(span)) in_forward_ = guesses_forward_ && phase != Phase::backward;
      thread.runs_backward |= phase == Phase::backward;
      thread.runs_more |= phase != Phase::backward;
      return *phase;
    }
    if (outer == Phase::backward || outer == Phase::data) return outer;
    if (outer == Phase::optimizer && !starts_forward && !(in_forward_ && has_links_)) return outer;
    if (!rank_.is_in_loop(span)) return starts_forward ? Phase::forward : outer;

    in_forward_ |= starts_forward;
    thread.runs_more |= starts_forward || (site.kind == Kind::op && !thread.runs_backward);
    // Old versions of PyTorch add gradients up between the backward operators.
    if (thread.runs_backward && !thread.runs_more) return Phase::backward;
    return in_forward_ ? Phase::forward : Phase::other;
  }

 private:
  struct Thread {
    bool runs_backward = false;
    bool runs_more = false;
  };

  // Autograd gives each GPU a thread. Where that thread's operators are not in the trace, it is
  // known by calling the GPU only while another thread is in a backward pass.
  void find_autograd_threads() {
    std::map<trace::SourceId, const trace::Span*> latest_passes;
    std::map<trace::ThreadId, bool> calls_only_in_passes;
    for (const trace::Span& span : rank_.events.spans) {
      const Role role = rank_.site(span).role;
      if (role != Role::backward_pass && rank_.site(span).kind != Kind::runtime) continue;
      const trace::Span*& pass = latest_passes[rank_.catalog.source_of(span)];
      if (role == Role::backward_pass) pass = &span;
      calls_only_in_passes.try_emplace(span.thread, true).first->second &=
          pass != nullptr && pass->thread != span.thread && span.start_ns < pass->end_ns();
    }
    for (const auto& [thread, does] : calls_only_in_passes)
      threads_[static_cast<std::size_t>(thread)].runs_backward = does;
  }

  Kind kind_of(SpanIndex span) const { return rank_.site(rank_.events.spans[span]).kind; }

  const LinkedRank& rank_;
  std::vector<bool> is_differentiated_;
  std::vector<Thread> threads_;
  bool has_links_ = false;
  bool guesses_forward_ = false;
  bool in_forward_ = false;
};

// A hook keeps all that runs inside it, and the derivatives of that. no_module for other spans.
ModuleIndex hooks_of(SpanIndex index, const LinkedRank& rank, const WrapperHooks& hooks,
                     const Attribution& result, ModuleTree& modules) {
  if (!hooks.are_any()) return no_module;
  const trace::Span& span = rank.events.spans[index];
  if (const std::string_view owner = hooks.owner_of(span); !owner.empty())
    return modules.of_hooks(owner);
  for (const SpanIndex other : {rank.nesting.parent[index], result.forward[index]}) {
    if (modules.is_of_hooks(result.of(other).module)) return result.of(other).module;
  }
  return no_module;
}

// In `result.owners`, to which a new one is added. Most spans have that of their parent.
std::uint32_t place_of(const Owner& owner, SpanIndex parent, std::map<Owner, std::uint32_t>& known,
                       Attribution& result) {
  if (parent != no_span && owner == result.of(parent)) return result.owner_of[parent];
  const auto [entry, is_new] = known.try_emplace(owner, result.owners.size());
  if (is_new) result.owners.push_back(owner);
  return entry->second;
}

}  // namespace

Attribution attribute(const LinkedRank& rank) {
  Attribution result{.forward = link_backward(rank)};
  reserve_large(result.owner_of, rank.events.spans.size());
  std::map<Owner, std::uint32_t> known_owners;
  ModuleTree modules{rank.catalog, result.modules};
  Phases phases{rank, result.forward};
  const WrapperHooks hooks{rank};
  std::vector<SpanIndex> last_derivative(rank.catalog.threads.size(), no_span);

  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    const trace::Site& site = rank.site(span);
    const SpanIndex parent = rank.nesting.parent[index];
    Owner owner = result.of(parent);
    const Phase phase = phases.of(index, owner.phase);

    if (site.file != trace::TextId{} && result.forward[index] == no_span) owner.place = span.site;
    // Adding up gradients has no forward operator, and follows at once on computing them.
    const bool adds_up = phase == Phase::backward && site.role == Role::elementwise &&
                         owner.module == no_module && result.forward[index] == no_span;
    if (site.kind == Kind::backward || adds_up) {
      SpanIndex& last = last_derivative[static_cast<std::size_t>(span.thread)];
      if (!adds_up && span.sequence != trace::absent) last = result.forward[index];
      if (last != no_span) owner.module = result.of(last).module;
      if (result.of(last).place != trace::SiteId{}) owner.place = result.of(last).place;
    }
    const ModuleIndex of_hooks = hooks_of(index, rank, hooks, result, modules);
    if (of_hooks != no_module && site.file != trace::TextId{}) owner.place = span.site;
    owner.module = of_hooks != no_module ? of_hooks : modules.of(span, owner.module);
    owner.phase = phase;
    result.owner_of.push_back(place_of(owner, parent, known_owners, result));
  }
  return result;
}

}  // namespace stepscope::analyzer
