#include "analyzer/rules/compile/compile_words.h"

#include "analyzer/evidence/places.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using trace::GuardKind;

std::string_view advise(GuardKind kind, bool is_pytorch) {
  switch (kind) {
    case GuardKind::shape:
      return is_pytorch ? "Call torch._dynamo.mark_dynamic on the size that changes."
                        : "Pad inputs to a few shapes, and let the compiler keep sizes dynamic.";
    case GuardKind::value:
      return is_pytorch ? "Pass a number that keeps changing as a tensor: torch.tensor(value)."
                        : "Pass a number that keeps changing as a tensor.";
    case GuardKind::dtype: return "Convert the inputs to one dtype before the call.";
    case GuardKind::device: return "Move the inputs to one device before the call.";
    case GuardKind::layout: return "Make the inputs contiguous before the call.";
    case GuardKind::identity:
      return "Reuse the same objects: change them in place, or pass tensors as arguments.";
    case GuardKind::grad_mode: return "Compile it once for training and once for inference.";
    case GuardKind::global_state:
      return "Call it under the same settings each time, or compile it once for each.";
    case GuardKind::other: break;
  }
  return "Keep what the guard checks the same from call to call, or move it out of the function.";
}

}  // namespace

Finding finding_about_guards(const CompileHistory& history, trace::Framework framework) {
  const CompiledFunction& function = history.function;
  const bool is_pytorch = framework == trace::Framework::pytorch;
  const RecompileReason reason =
      function.reasons.empty() ? history.guard_at_limit : function.reasons[0];
  Finding finding{
      .summary = function.function + " recompiled " + format_count(function.recompiles, "time"),
      .location = function.location,
      .fix = std::string{advise(reason.kind, is_pytorch)},
      .evidence = {{"function", function.function}},
  };
  if (function.recompiles != trace::absent)
    finding.evidence.emplace_back("recompiles", function.recompiles);
  if (function.recompiles <= 0) finding.summary = function.function + " may compile no more";
  if (!reason.text.empty()) {
    const char* const link = function.reasons.size() > 1 ? ", most often for " : " for ";
    finding.summary +=
        (function.reasons.empty() ? "; the last guard to fail was " : link) + reason.text;
    finding.evidence.insert(
        finding.evidence.end(),
        {{"guard_kind", std::string{trace::name_of(reason.kind)}}, {"guard", reason.text}});
  } else if (is_pytorch) {
    finding.fix =
        "Run with TORCH_LOGS=recompiles to see which guard fails. Most often a number that "
        "changes should be a tensor, or a size should be dynamic.";
  }
  return finding;
}

std::string likewise_others(std::span<const CompileHistory> histories) {
  if (histories.size() < 2) return {};
  return "; likewise " + format_count(std::ssize(histories) - 1, "other function");
}

std::vector<Place> places_of(std::span<const CompileHistory> histories) {
  std::map<std::string, std::int64_t> ns_by_location;
  for (const CompileHistory& history : histories)
    ns_by_location[history.function.location] += history.function.total_ns;
  return weigh_places(ns_by_location);
}

}  // namespace stepscope::analyzer
