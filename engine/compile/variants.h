// What a compiled function has learnt, and which of it fits a call.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/compile/cuda_graph.h"
#include "engine/compile/graph_tracer.h"
#include "engine/compile/signature.h"

namespace stepscope::engine {

// A trace with the exact signature for which it holds.
struct Plan {
  Signature signature;
  Trace trace{};
  std::unique_ptr<CudaGraph> cuda_graph{};  // Null unless the options ask for one.
};

// A variant is a set of guards. One with dynamic dimensions has a plan for each size that it has
// met, because a function may do anything with a size.
class Variants {
 public:
  struct Match {
    int variant = none;
    // The variant's plan for this call. It may be missing or out of date.
    std::shared_ptr<const Plan> plan{};
    bool is_ready = false;
    bool has_no_room = false;  // For a new size. Evicting could trace every call of a long cycle.
    Tensors captured{};
  };

  int count() const { return static_cast<int>(variants_.size()); }
  Match find(const Signature& call);
  // Why the variant that was used last does not fit. Nothing if there is none.
  std::optional<Mismatch> explain_miss(const Signature& call) const;

  // Returns the new variant's number.
  int add_variant(std::shared_ptr<const Plan> plan, bool dynamic);
  void add_plan(int variant, std::shared_ptr<const Plan> plan);

 private:
  // Both lists start with what was used last.
  struct Variant {
    int number;
    Signature signature;
    std::vector<DynamicDims> dynamic;
    std::vector<std::shared_ptr<const Plan>> plans;
  };

  static Match match(Variant& variant, const Signature& call);

  std::vector<Variant> variants_;
};

}  // namespace stepscope::engine
