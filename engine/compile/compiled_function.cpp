// Decides for each call whether to run a graph, to make one, or to run the function eagerly.
#include <stepscope/compile.hpp>
#include <stepscope/probe.hpp>

#include <chrono>
#include <mutex>

#include "engine/compile/reporter.h"
#include "engine/compile/variants.h"

namespace stepscope {

using engine::Mismatch;
using engine::none;
using engine::Plan;
using engine::Tensors;
using Match = engine::Variants::Match;

// The lock is never held while the function or a graph runs.
class CompiledBase::State {
 public:
  State(engine::Reporter reporter, std::vector<std::string> names, const CompileOptions& options)
      : reporter_{std::move(reporter)}, names_{std::move(names)}, options_{options} {}

  Tensors call(Arguments arguments, const Body& body) {
    engine::Signature signature{arguments, names_};
    std::unique_lock lock{mutex_};
    Match match = variants_.find(signature);
    if (match.is_ready) {
      const engine::Trace& trace = match.plan->trace;
      if (!trace.break_cause.empty()) {
        note_eager_call(match.variant, trace.break_cause);
      } else if (has_hidden_alias(trace.graph, arguments, match.captured)) {
        note_eager_call(match.variant, engine::hidden_alias_cause);
      } else {
        lock.unlock();
        return run(*match.plan, arguments, std::move(match.captured));
      }
    } else if (match.variant == none && is_full()) {
      if (!has_hit_limit_) hit_limit(variants_.explain_miss(signature).value());
      note_eager_call(none, "no variant fits, and the limit allows no more");
    } else if (match.has_no_room) {
      note_eager_call(match.variant, "the variant has graphs for as many sizes as it may keep");
    } else if (match.plan && has_hit_limit_ && replacements_ > 0) {
      note_eager_call(match.variant,
                      "a captured tensor was replaced, and the limit allows no more");
    } else {
      lock.unlock();
      return compile(std::move(signature), arguments, body);
    }
    lock.unlock();
    const Scope span = reporter_.uncompiled_call();
    return body(arguments);
  }

  CompileStats stats() {
    const std::scoped_lock lock{mutex_};
    stats_.variants = variants_.count();
    return stats_;
  }

  void reset() {
    const std::scoped_lock lock{mutex_};
    variants_ = {};
    stats_ = {};
    replacements_ = 0;
    has_hit_limit_ = false;
  }

 private:
  bool is_full() const { return variants_.count() + replacements_ >= options_.max_variants; }

  Tensors run(const Plan& plan, Arguments arguments, Tensors captured) {
    const Scope span = reporter_.compiled_call();
    const engine::Graph& graph = plan.trace.graph;
    std::optional<Tensors> results;
    if (plan.cuda_graph) results = plan.cuda_graph->run(graph, arguments, captured, reporter_);
    if (!results) return replay(graph, arguments, std::move(captured));
    const std::scoped_lock lock{mutex_};
    ++stats_.cuda_graph_calls;
    return std::move(*results);
  }

  void hit_limit(const Mismatch& why) {
    if (!std::exchange(has_hit_limit_, true)) reporter_.limit_hit(options_.max_variants, why);
  }

  void note_eager_call(int variant, const std::string& reason) {
    // A function in a tight loop would otherwise flood the trace.
    constexpr std::int64_t reported_in_full = 1000;
    const std::int64_t calls = ++stats_.eager_calls;
    if (calls <= reported_in_full || calls % reported_in_full == 0) {
      reporter_.eager_fallback(variant, reason);
    }
  }

  Tensors compile(engine::Signature signature, Arguments arguments, const Body& body) {
    const Scope span{reporter_.site()};
    const auto start = std::chrono::steady_clock::now();
    const auto plan = std::make_shared<Plan>(Plan{std::move(signature)});
    Tensors results = trace_call(body, arguments, plan->trace);
    optimize(plan->trace.graph);
    if (options_.cuda_graph) plan->cuda_graph = std::make_unique<engine::CudaGraph>();
    keep(plan, std::chrono::steady_clock::now() - start);
    return results;
  }

  // Looks for the plan's place afresh, since other threads may have compiled meanwhile.
  void keep(const std::shared_ptr<const Plan>& plan, std::chrono::nanoseconds duration) {
    const std::scoped_lock lock{mutex_};
    ++stats_.traces;
    const Match match = variants_.find(plan->signature);
    if (match.is_ready || (match.variant == none && is_full())) return;

    const bool is_broken = !plan->trace.break_cause.empty();
    stats_.graph_breaks += is_broken;
    int variant = match.variant;
    std::optional<Mismatch> why;
    if (variant == none) {
      why = variants_.explain_miss(plan->signature);
      variant = variants_.add_variant(plan, options_.dynamic);
    } else {
      if (match.plan) why = match.plan->trace.captures.replacement_in(plan->trace.captures);
      if (why && is_full()) {
        hit_limit(*why);
        return;
      }
      replacements_ += why.has_value();
      variants_.add_plan(variant, plan);
    }
    // A new size of a dynamic variant is a compile, but no recompile.
    reporter_.compiled(variant, duration, why);
    if (match.variant == none || why || is_broken) reporter_.findings(variant, plan->trace);
  }

  const engine::Reporter reporter_;
  const std::vector<std::string> names_;
  const CompileOptions options_;
  std::mutex mutex_;
  engine::Variants variants_;
  CompileStats stats_;
  int replacements_ = 0;  // Recompiles for a replaced capture, which count as variants do.
  bool has_hit_limit_ = false;
};

CompiledBase::CompiledBase(std::string name, std::vector<std::string> argument_names,
                           const CompileOptions& options, std::source_location where) {
  if (options.max_variants < 1) {
    engine::fail("compile", "max_variants must be 1 or more, but is {}", options.max_variants);
  }
  state_ = std::make_shared<State>(engine::Reporter{std::move(name), where},
                                   std::move(argument_names), options);
}

Tensors CompiledBase::call(Arguments arguments, const Body& body) const {
  // Inside another trace the function becomes a part of that graph.
  if (engine::active_tracer || MetaScope::is_active()) return body(arguments);
  return state_->call(arguments, body);
}

CompileStats CompiledBase::stats() const { return state_->stats(); }
void CompiledBase::reset() const { state_->reset(); }

}  // namespace stepscope
