#include "importers/compile_log/account.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <utility>

namespace stepscope::importers::compile_log {
namespace {

using trace::CompileAction;

// A guard on a value tells only the old one. The new one shows when its own variant's guard fails.
void fill_in_new_values(std::vector<Entry>& entries) {
  std::map<Function, Entry*> latest;
  for (Entry& entry : entries) {
    if (entry.guard.text.empty()) continue;
    Entry* const earlier = std::exchange(latest[entry.function], &entry);
    if (earlier != nullptr && earlier->guard.new_value.empty() &&
        entry.guard.variant != trace::absent && entry.guard.variant == earlier->id.variant &&
        entry.guard.subject == earlier->guard.subject) {
      earlier->guard.new_value = entry.guard.old_value;
    }
  }
}

std::string name_of(const Entry& entry) {
  if (!entry.function.name.empty()) return entry.function.name;
  return entry.id.frame.empty() ? "a compiled function" : trace::name_of_frame(entry.id.frame);
}

void set_clock(std::span<const Account> accounts, trace::Source& source) {
  std::optional<std::int64_t> earliest_ns;
  for (const Account& account : accounts) {
    for (const Entry& entry : account.entries) {
      if (entry.time_ns && (!earliest_ns || entry.time_ns < earliest_ns))
        earliest_ns = entry.time_ns;
    }
  }
  source.clock_base_ns = earliest_ns.value_or(0);
  if (!earliest_ns) {
    source.metadata["clock"] = "none";
  } else if (!accounts.front().has_unix_time) {
    source.metadata["clock"] = "local";
  }
}

void describe(std::span<const Account> accounts, trace::Source& source) {
  source.rank = accounts.front().rank.value_or(0);
  if (accounts.size() == 1) source.pid = accounts.front().pid;
  if (std::ranges::none_of(accounts, [](const Account& each) { return each.rank.has_value(); })) {
    source.metadata["rank_is_assumed"] = "true";
  }
  set_clock(accounts, source);
  trace::CompileFacts facts;
  for (const Account& account : accounts) {
    facts |= account.facts;
    for (const Entry& entry : account.entries) {
      if (entry.id.frame.empty() || entry.function.name.empty()) continue;
      trace::name_frame(source, entry.id.frame, entry.function.name, entry.function.location);
    }
  }
  trace::declare_account(source, accounts.front().kind, facts);
}

void add_source(std::span<Account> accounts, trace::Source source, trace::Sink& sink) {
  trace::Catalog& catalog = sink.catalog();
  describe(accounts, source);
  const std::int64_t base_ns = source.clock_base_ns;
  const trace::SourceId id = catalog.sources.add(std::move(source));
  std::set<std::pair<Function, CompileId>> variants;
  for (Account& account : accounts) {
    fill_in_new_values(account.entries);
    const trace::ThreadId thread =
        catalog.threads.add({.source = id, .pid = account.pid, .name = "torch.compile"});
    std::int64_t time_ns = -1;
    for (Entry& entry : account.entries) {
      if (entry.action == CompileAction::recompile && !entry.id.frame.empty() &&
          !variants.emplace(entry.function, entry.id).second) {
        entry.action = CompileAction::compile;
      }
      time_ns = entry.time_ns ? *entry.time_ns - base_ns : time_ns + 1;
      sink.add(trace::Compile{
          .start_ns = time_ns,
          .duration_ns = entry.duration_ns,
          .variant = entry.id.variant,
          .thread = thread,
          .function = catalog.intern(name_of(entry)),
          .location = catalog.intern(entry.function.location),
          .reason = catalog.intern(entry.cause.empty() ? entry.guard.text : entry.cause),
          .guard = catalog.intern(entry.guard.subject),
          .old_value = catalog.intern(entry.guard.old_value),
          .new_value = catalog.intern(entry.guard.new_value),
          .action = entry.action,
          .guard_kind = entry.guard.kind,
      });
    }
  }
}

}  // namespace

void add_accounts(std::vector<Account> accounts, trace::Source model, trace::Sink& sink) {
  std::map<std::tuple<std::int64_t, trace::CompileAccount, bool>, std::vector<Account>> groups;
  for (Account& account : accounts) {
    groups[{account.rank.value_or(0), account.kind, account.has_unix_time}].push_back(
        std::move(account));
  }
  for (auto& [key, group] : groups) {
    add_source(group, model, sink);
    model.health.clear();
  }
}

}  // namespace stepscope::importers::compile_log
