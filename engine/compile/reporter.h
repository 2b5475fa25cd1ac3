// Tells the probe, and the user, what the compiler does with one function.
#pragma once

#include <stepscope/probe.hpp>

#include <chrono>
#include <optional>
#include <source_location>
#include <string>

#include "engine/compile/graph_tracer.h"

namespace stepscope::engine {

class Reporter {
 public:
  Reporter(std::string function, std::source_location where)
      : function_{std::move(function)},
        compiled_name_{"compiled " + function_},
        uncompiled_name_{"uncompiled " + function_},
        where_{where} {}

  // For the span in which the function is traced.
  stepscope_site site() const;
  // The spans of the other calls, from which a report tells what a graph is worth.
  Scope compiled_call() const { return span(compiled_name_); }
  Scope uncompiled_call() const { return span(uncompiled_name_); }

  // A recompile if a guard failed.
  void compiled(int variant, std::chrono::nanoseconds duration,
                const std::optional<Mismatch>& why) const;
  // The trace's break, and its copies between devices.
  void findings(int variant, const Trace& trace) const;
  // It also warns on stderr.
  void limit_hit(int max_variants, const Mismatch& why) const;
  // A warning on stderr.
  void no_cuda_graph(const std::string& reason) const;
  void eager_fallback(int variant, const std::string& reason) const;

 private:
  Scope span(const std::string& name) const {
    return Scope{name, STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_NONE, where_};
  }
  void report(stepscope_compile event, const std::optional<Mismatch>& why = {}) const;

  std::string function_;
  std::string compiled_name_;
  std::string uncompiled_name_;
  std::source_location where_;
};

}  // namespace stepscope::engine
