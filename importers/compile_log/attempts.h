#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "importers/compile_log/account.h"
#include "importers/compile_log/graph_break.h"
#include "importers/json/value.h"

namespace stepscope::importers::compile_log {

// What the records of a TORCH_TRACE log say of one attempt to compile a frame. Each version writes
// only some of them.
struct Attempt {
  void read_metrics(json::Value metrics, std::optional<std::int64_t> now_ns);

  CompileId id;
  std::optional<std::int64_t> local_ns;
  std::optional<std::int64_t> unix_ns;
  std::int64_t duration_ns = 0;
  Function function;
  std::string call_site;
  FailedGuard guard;
  std::vector<GraphBreak> breaks;
  std::vector<std::string> causes_in_metrics;
  bool lists_failed_guards = false;
  bool has_started = false;
  bool has_ended = false;
  bool has_failed = false;
  bool is_over_limit = false;
  bool is_first_variant = false;  // For its module, though its frame has others.
  bool lists_restarts = false;
};

// The account of one process's attempts, which are in order.
Account account_of(std::vector<Attempt> attempts);

}  // namespace stepscope::importers::compile_log
