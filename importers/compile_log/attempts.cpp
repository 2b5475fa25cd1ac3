#include "importers/compile_log/attempts.h"

#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "importers/compile_log/text.h"

namespace stepscope::importers::compile_log {
namespace {

using trace::CompileAction;

// The members of an object, which is scanned only once.
class Fields {
 public:
  explicit Fields(json::Value object) : members_{object.members()} {}

  json::Value operator[](std::string_view key) const {
    const auto found = std::ranges::find(members_, key, &json::Member::key);
    return found == members_.end() ? json::Value{} : found->value;
  }

  std::optional<std::int64_t> nanoseconds(std::string_view key, double unit_ns,
                                          double most_ns) const {
    const double value_ns = (*this)[key].real().value_or(0) * unit_ns;
    const bool is_plausible = value_ns > 0 && value_ns < most_ns;
    if (!is_plausible) return std::nullopt;
    return std::llround(value_ns / 1000) * 1000;
  }

  std::string place(std::string_view file_key, std::string_view line_key) const {
    const auto line = (*this)[line_key].integer();
    return line ? clipped((*this)[file_key].text()) + ':' + std::to_string(*line) : "";
  }

 private:
  std::vector<json::Member> members_;
};

std::optional<CompileAction> action_of(const Attempt& attempt, bool is_last) {
  if (attempt.is_over_limit) return CompileAction::limit_hit;
  if (attempt.lists_failed_guards && !attempt.has_started) {
    // Turned away before it began, unless the log just stops here.
    if (is_last && !attempt.has_ended) return std::nullopt;
    return CompileAction::limit_hit;
  }
  const bool follows_failed_guard =
      attempt.lists_failed_guards || (attempt.id.variant > 0 && !attempt.is_first_variant);
  return follows_failed_guard && !attempt.has_failed ? CompileAction::recompile
                                                     : CompileAction::compile;
}

void add_breaks(const Attempt& attempt, const Entry& compile, std::vector<Entry>& entries) {
  std::set<std::string> seen;
  const auto add = [&](const std::string& key, std::string cause) {
    if (!seen.insert(key).second) return;
    entries.push_back({.action = CompileAction::graph_break,
                       .time_ns = compile.time_ns,
                       .id = compile.id,
                       .function = compile.function,
                       .cause = std::move(cause)});
  };
  for (const GraphBreak& found : attempt.breaks) {
    add(found.place(), trace::word_break(found.cause(), found.place()));
  }
  if (!attempt.breaks.empty()) return;
  for (const std::string& cause : attempt.causes_in_metrics) add(cause, cause);
}

// What to add to a time in a header to make it Unix time.
std::optional<std::int64_t> clock_offset_ns(const Attempt& attempt) {
  if (!attempt.unix_ns || !attempt.local_ns) return std::nullopt;
  return *attempt.unix_ns - *attempt.local_ns;
}

}  // namespace

void Attempt::read_metrics(json::Value metrics, std::optional<std::int64_t> now_ns) {
  constexpr double latest_ns = 3.9e18;
  constexpr double longest_ns = 1e15;
  const Fields fields{metrics};
  // Later records with the same id time the backward pass, or work done at run time.
  if (std::exchange(has_ended, true)) return;
  if (fields["co_name"].is_string()) {
    function = {clipped(fields["co_name"].text()), fields.place("co_filename", "co_firstlineno")};
  }
  unix_ns = fields.nanoseconds("start_time", 1e9, latest_ns);
  if (!unix_ns) unix_ns = fields.nanoseconds("start_time_us", 1e3, latest_ns);
  auto taken_ns = fields.nanoseconds("duration_us", 1e3, longest_ns);
  if (!taken_ns) taken_ns = fields.nanoseconds("entire_frame_compile_time_s", 1e9, longest_ns);
  if (!taken_ns && now_ns && local_ns) taken_ns = *now_ns - *local_ns;
  if (taken_ns && trace::is_usable_time(0, *taken_ns)) duration_ns = *taken_ns;

  const std::string failure = fields["fail_type"].text();
  const std::string why = cause_of_break(fields["fail_reason"].text());
  has_failed = !failure.empty();
  is_over_limit = contains(failure, "LimitExceeded") || contains(failure, "LimitHit") ||
                  contains(why, "recompile limit exceeded") || contains(why, "_limit reached");
  is_first_variant = fields["cache_size"].integer() == 0;
  if (guard.text.empty()) guard = parse_guard(fields["recompile_reason"].text());

  lists_restarts = !fields["restart_reasons"].raw().empty();
  for (const json::Value reason : fields["restart_reasons"].elements()) {
    // The compiler also restarts for ends of its own, and then gives the exception's type.
    const std::string cause = cause_of_break(reason.text());
    if (!cause.empty() && !contains(cause, "RestartAnalysis")) causes_in_metrics.push_back(cause);
  }
  if (contains(failure, "Unsupported") && !is_over_limit && causes_in_metrics.empty()) {
    causes_in_metrics.push_back(
        trace::word_break(why, fields.place("fail_user_frame_filename", "fail_user_frame_lineno")));
  }
}

Account account_of(std::vector<Attempt> attempts) {
  Account account{.kind = trace::CompileAccount::structured_log, .facts = {.recompiles = true}};
  std::optional<std::int64_t> offset_ns;
  for (const Attempt& attempt : attempts) {
    if (!offset_ns) offset_ns = clock_offset_ns(attempt);
  }
  account.has_unix_time = offset_ns.has_value();

  std::map<std::string, Function> frames;
  bool has_recompiled = false;
  for (Attempt& attempt : attempts) {
    const auto action = action_of(attempt, &attempt == &attempts.back());
    if (!action) continue;
    // A frame's number may pass to another function after a reset.
    Function& function = frames[attempt.id.frame];
    if (!attempt.function.name.empty()) function = attempt.function;
    if (function == Function{}) function.location = attempt.call_site;
    if (const auto own_ns = clock_offset_ns(attempt)) offset_ns = own_ns;

    Entry entry{.action = *action,
                .duration_ns = attempt.duration_ns,
                .id = attempt.id,
                .function = function,
                .guard = std::move(attempt.guard)};
    if (attempt.local_ns) entry.time_ns = *attempt.local_ns + offset_ns.value_or(0);
    if (!trace::is_usable_time(entry.time_ns.value_or(0))) entry.time_ns.reset();
    account.entries.push_back(entry);
    if (*action != CompileAction::limit_hit) add_breaks(attempt, entry, account.entries);
    has_recompiled |= attempt.id.variant > 0;
    account.facts |= {.limits = attempt.lists_failed_guards || attempt.is_over_limit,
                      .breaks = attempt.lists_restarts || !attempt.breaks.empty()};
  }
  account.facts.limits |= !has_recompiled;
  return account;
}

}  // namespace stepscope::importers::compile_log
