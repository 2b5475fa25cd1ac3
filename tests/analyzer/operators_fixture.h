// Sketches of a framework's operators, laid end to end.
#pragma once

#include <algorithm>
#include <functional>

#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {

class OperatorAnalysis : public Analysis {
 protected:
  using Kind = trace::Kind;
  using Role = trace::Role;

  struct Call {
    Kind kind = Kind::op;
    Role role = Role::none;
    std::string_view shapes;
    std::int64_t sequence = trace::absent;
    std::int64_t ns = 100;  // After whatever is inside it.
    std::string_view module;
    std::uint32_t line = 0;  // In train.py.
  };

  void call(std::string_view name, const Call& how, const std::function<void()>& inside = [] {}) {
    trace::Catalog& names = job.catalog;
    const std::int64_t start_ns = now_ns;
    inside();
    now_ns += how.ns;
    builder.add(trace::Span{
        .start_ns = start_ns,
        .duration_ns = now_ns - start_ns,
        .sequence = how.sequence,
        .thread = job.thread,
        .site = names.intern(trace::Site{.name = names.intern(name),
                                         .kind = how.kind,
                                         .role = how.role,
                                         .file = names.intern(how.line > 0 ? "train.py" : ""),
                                         .line = how.line}),
        .arguments = names.intern(trace::Arguments{.shapes = names.intern(how.shapes)}),
        .module = names.intern(how.module)});
  }

  // Launches a kernel, which takes the host 1 ns.
  void kernel(std::int64_t ns) {
    job.launch(now_ns, ++launches_);
    const std::int64_t start_ns = std::max(++now_ns, gpu_free_ns_);
    gpu_free_ns_ = start_ns + ns;
    job.on_gpu("kernel", start_ns, gpu_free_ns_, {.stream = 7, .correlation = launches_});
  }

  // All that has been called is one step.
  Report finish() {
    job.step(0, 0, now_ns);
    return report();
  }

  // The rule's status. Its finding, if it has one, is then in `found`.
  Status judge(std::string_view rule) {
    const Report result = finish();
    const auto finding = std::ranges::find(result.findings, rule, &Finding::rule);
    if (finding != result.findings.end()) found = *finding;
    return std::ranges::find(result.rules, rule, &RuleStatus::rule)->status;
  }

  std::int64_t now_ns = 0;
  Finding found;

 private:
  std::int64_t launches_ = 0;
  std::int64_t gpu_free_ns_ = 0;
};

}  // namespace stepscope::analyzer
