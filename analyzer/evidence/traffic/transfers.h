// What each of a rank's collectives carries, and whose code made it, so that advice can fit.
//
// A wrapper's range around the call tells both. Without one, the place in the step does: what a
// hook of autograd reduces, or the loop right after a backward pass, is gradients, and what a
// layer's own function sends is activations. A recording also names its wrappers, and a profile is
// known by their operators and files.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/evidence/traffic/backward_passes.h"
#include "analyzer/link/steps/updates.h"
#include "analyzer/ranks/calls.h"
#include "dialects/parallelism.h"
#include "dialects/pytorch/wrappers.h"

namespace stepscope::analyzer {

enum class Load : std::uint8_t {
  other,
  gradients,
  weights,      // Gathered from their shards.
  activations,  // Of layers that are divided among the ranks.
  tokens,       // To experts and back.
  stage,        // From one stage of a pipeline to the next, or back.
  statistics,   // Of a batch norm.
  buffers,      // Which DDP broadcasts.
  figures,      // A loss or some metrics.
  barrier,
};

struct Transfer {
  enum class When : std::uint8_t { between_steps, forward, backward, after_backward };

  std::size_t collective = 0;  // In LinkedRank::collectives.
  SpanIndex issuer = no_span;
  std::int64_t issued_ns = 0;
  const CallKind* kind = nullptr;
  Traffic traffic = Traffic::other;
  Load load = Load::other;
  std::optional<trace::Wrapper> wrapper;  // None for the user's own call.
  When when = When::between_steps;
  std::size_t pass = 0;  // The one that it comes before, in or after, unless it is between steps.
  bool is_steady = false;
  // It reduces gradients that are reduced again before they are used.
  bool is_redundant = false;
  std::int64_t exposed_ns = 0;

  bool is_slight() const { return load == Load::figures || load == Load::barrier; }
  std::int64_t bytes() const { return kind->bytes.value_or(0); }
};

class Transfers {
 public:
  explicit Transfers(const LinkedRank& linked);
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;

  const pytorch::WrapperSign& sign_of(SpanIndex span) const;
  bool has(trace::Wrapper wrapper) const { return wrappers_.contains(wrapper); }
  bool has(pytorch::Library library) const { return libraries_.contains(library); }
  // DDP's reducer without its module, as `replicate` has it.
  bool has_bare_reducer() const { return has_reducer_ && !has_ddp_module_; }
  // How many updates began before that time.
  std::size_t update_at(std::int64_t time_ns) const;
  std::int64_t steady_passes() const;
  // No rank waits in the shortest send or receive, so that is what a pipeline's transfer takes.
  std::int64_t stage_transfer_ns() const;
  std::string location(const Transfer& transfer) const;

  const LinkedRank& rank;
  const RankCalls calls;
  const std::vector<BackwardPass> passes;
  const std::vector<Update> updates;
  std::vector<Transfer> all;  // In the order of LinkedRank::collectives.

 private:
  struct Caller;

  void read_signs();
  void place(Transfer& transfer) const;
  Caller caller_of(const Transfer& transfer) const;
  void classify(Transfer& transfer) const;
  Load load_of_own(const Transfer& transfer, const Caller& caller) const;
  void settle_reductions();
  void settle_exchanges();
  void find_redundant();

  std::vector<std::optional<pytorch::WrapperSign>> signs_;  // By site, of those that it has.
  std::set<trace::Wrapper> wrappers_;
  std::set<pytorch::Library> libraries_;
  bool has_reducer_ = false;
  bool has_ddp_module_ = false;
};

}  // namespace stepscope::analyzer
