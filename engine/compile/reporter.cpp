#include "engine/compile/reporter.h"

#include <fmt/format.h>
#include <stepscope/probe.hpp>

#include <cstdio>

namespace stepscope::engine {
namespace {

std::string sentence(const Mismatch& why) {
  return fmt::format("`{}`: {}, now {}", why.guard, why.old_value, why.new_value);
}

}  // namespace

stepscope_site Reporter::site() const {
  return site_of("compile " + function_, STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_COMPILE, where_);
}

void Reporter::compiled(int variant, std::chrono::nanoseconds duration,
                        const std::optional<Mismatch>& why) const {
  report({.action = why ? STEPSCOPE_COMPILE_RECOMPILE : STEPSCOPE_COMPILE_FIRST,
          .variant = variant,
          .duration_ns = duration.count()},
         why);
}

void Reporter::findings(int variant, const Trace& trace) const {
  if (!trace.break_cause.empty()) {
    report({.action = STEPSCOPE_COMPILE_GRAPH_BREAK,
            .variant = variant,
            .reason = trace.break_cause.c_str()});
  }
  for (const std::string& copy : trace.device_copies) {
    report({.action = STEPSCOPE_COMPILE_DEVICE_COPY, .variant = variant, .reason = copy.c_str()});
  }
}

void Reporter::limit_hit(int max_variants, const Mismatch& why) const {
  report({.action = STEPSCOPE_COMPILE_LIMIT_HIT, .variant = none}, why);
  const std::string warning = fmt::format(
      "stepscope: {} ({}:{}) has reached its limit of {} compiled variants, so new ones run "
      "eagerly. The last guard to fail was {}\n",
      function_, where_.file_name(), where_.line(), max_variants, sentence(why));
  std::fputs(warning.c_str(), stderr);
}

void Reporter::no_cuda_graph(const std::string& reason) const {
  const std::string warning = fmt::format("stepscope: {} ({}:{}) runs without a CUDA graph: {}\n",
                                          function_, where_.file_name(), where_.line(), reason);
  std::fputs(warning.c_str(), stderr);
}

void Reporter::eager_fallback(int variant, const std::string& reason) const {
  report(
      {.action = STEPSCOPE_COMPILE_EAGER_FALLBACK, .variant = variant, .reason = reason.c_str()});
}

void Reporter::report(stepscope_compile event, const std::optional<Mismatch>& why) const {
  event.function = function_.c_str();
  event.file = where_.file_name();
  event.line = where_.line();
  const std::string reason = why ? sentence(*why) : "";
  if (why) {
    event.guard_kind = why->kind;
    event.guard = why->guard.c_str();
    event.old_value = why->old_value.c_str();
    event.new_value = why->new_value.c_str();
    event.reason = reason.c_str();
  }
  stepscope_report_compile(&event);
}

}  // namespace stepscope::engine
