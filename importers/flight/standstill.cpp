#include "importers/flight/standstill.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/parse_number.h"
#include "base/text.h"
#include "dialects/pytorch/standing_stack.h"
#include "importers/flight/limits.h"
#include "trace/model/rank_set.h"

namespace stepscope::importers::flight {
namespace {

using trace::LoggedCollective;
using Direction = LoggedCollective::Direction;
using Progress = LoggedCollective::Progress;

// NCCL's watchdog retires ended work ten times a second, and a hang is dumped after far longer.
constexpr std::int64_t recent_ns = 2'000'000'000;

Direction direction_of(const Entry& entry) {
  if (entry.name.starts_with("send")) return Direction::send;
  return entry.name.starts_with("recv") ? Direction::receive : Direction::all;
}

bool is_pair(const Entry& entry) { return direction_of(entry) != Direction::all; }

bool closes_batch(const Entry& entry) { return entry.name.ends_with("coalesced"); }

// Only NCCL's entries are sure to have a state. Gloo's stay "scheduled", and are retired.
void end_retired_entries(std::span<Entry> entries) {
  for (Entry& entry : entries) {
    if (entry.backend != "nccl" && entry.is_retired == true) entry.progress = Progress::done;
  }
}

// Gloo also retires a call that has timed out. That is the last one, or in a backward pass any of
// the buckets that were under way.
void doubt_last_calls(std::span<Entry> entries, pickle::Document& document) {
  if (entries.empty() || entries.back().backend != "gloo") return;
  const Entry& last = entries.back();
  const std::string stack = stack_of(document, last);
  const std::string inputs = inputs_of(document, last);
  const bool is_bucket = pytorch::read_standing_stack(stack).is_in_backward;
  for (Entry& entry : entries | std::views::reverse | std::views::take(most_open_calls)) {
    if (&entry != &last && (!is_bucket || stack_of(document, entry) != stack ||
                            inputs_of(document, entry) == inputs)) {
      break;
    }
    if (entry.progress == Progress::done) entry.progress = Progress::unknown;
  }
}

// The calls of a batch have entries with no state, and one more entry follows with the state of all
// and nothing else. That one stays for a batch of collectives, and the others for a batch of pairs.
void resolve_batches(std::vector<Entry>& entries) {
  std::map<std::string_view, std::vector<Entry*>> batches;
  for (Entry& entry : entries) {
    std::vector<Entry*>& batch = batches[entry.group];
    if (!batch.empty() &&
        (batch.back()->collectives != entry.collectives || batch.back()->pairs != entry.pairs))
      batch.clear();
    if (!closes_batch(entry)) {
      batch.push_back(&entry);
      continue;
    }
    const bool is_of_pairs =
        std::ranges::any_of(batch, [](const Entry* each) { return is_pair(*each); });
    for (Entry* member : batch) {
      if (is_of_pairs && !is_pair(*member)) continue;
      member->progress = entry.progress;
      if (!is_of_pairs) member->name = {};
    }
    if (is_of_pairs || entry.is_p2p) entry.name = {};
    batch.clear();
  }
  std::erase_if(entries, [](const Entry& entry) { return entry.name.empty(); });
}

// A dump of only the active entries keeps the calls of a batch for ever, since they have no state.
// What shows that the batch has ended is that its closing entry is gone.
void end_orphaned_batches(Dump& dump) {
  std::vector<Entry>& entries = dump.entries;
  if (std::ranges::count(entries, Progress::done, &Entry::progress) > 0) return;
  bool is_orphaned = false;
  for (std::size_t at = entries.size(); at-- > 0;) {
    Entry& entry = entries[at];
    const auto group = dump.groups.find(entry.group);
    if (group == dump.groups.end() || !group->second.status || entry.backend == "gloo") continue;
    const auto [enqueued, completed] = *group->second.status;
    const Entry* next =
        at + 1 < entries.size() && entries[at + 1].id == entry.id + 1 ? &entries[at + 1] : nullptr;
    if (next == nullptr) {
      const std::int64_t number = is_pair(entry) ? entry.pairs : entry.collectives;
      is_orphaned = !closes_batch(entry) &&
                    (number == completed || (number < completed && enqueued == completed) ||
                     (is_pair(entry) && number < completed));
    } else {
      is_orphaned &= next->group == entry.group && next->collectives == entry.collectives &&
                     next->pairs == entry.pairs;
    }
    if (is_orphaned) entry.progress = Progress::done;
  }
}

// An entry that has ended but is not yet retired was found so while the dump was written.
bool was_moving(std::span<const Entry> entries) {
  return std::ranges::any_of(entries, [&](const Entry& entry) {
    return entry.is_retired == false && entry.completed_ns > 0 &&
           entry.completed_ns - entries.back().created_ns < recent_ns;
  });
}

std::int64_t peer_of(const Entry& entry, const Dump& dump) {
  const auto place = parse_number<std::size_t>(
      after(entry.route, "->").value_or(after(entry.route, "<-").value_or("")));
  const auto group = dump.groups.find(entry.group);
  if (!place || *place >= trace::RankSet::most_ranks || group == dump.groups.end()) return absent;
  const std::vector<std::int64_t>& ranks = group->second.ranks;
  if (ranks.empty() && entry.group == pytorch::default_group)
    return static_cast<std::int64_t>(*place);
  return *place < ranks.size() ? ranks[*place] : absent;
}

// The first that are open, and each group's latest that have ended. The oldest first.
std::vector<const Entry*> worth_keeping(std::span<const Entry> entries) {
  std::vector<const Entry*> kept;
  for (const Entry& entry : entries) {
    if (entry.progress != Progress::done && kept.size() < most_open_calls) kept.push_back(&entry);
  }
  const std::size_t most = kept.size() + most_ended_calls;
  std::map<std::string_view, std::size_t> ended;
  for (const Entry& entry : entries | std::views::reverse) {
    if (entry.progress == Progress::done && kept.size() < most &&
        ++ended[entry.group] <= ended_calls_of_a_group)
      kept.push_back(&entry);
  }
  std::ranges::sort(kept);
  return kept;
}

// Those of an old version, whose one number counts sends and receives too, and so differs by rank.
std::set<std::string_view> unnumbered_groups(std::span<const Entry> entries) {
  std::set<std::string_view> names;
  for (const Entry& entry : entries) {
    if (is_pair(entry) && entry.pairs == absent) names.insert(entry.group);
  }
  return names;
}

// Entries count for more than a group's status, which may be that of a send or a receive.
std::vector<trace::GroupProgress> progress_of_groups(const Dump& dump) {
  std::map<std::string_view, trace::GroupProgress> by_name;
  for (const Entry& entry : dump.entries) {
    trace::GroupProgress& progress = by_name[entry.group];
    progress.issued = std::max(progress.issued, entry.collectives);
    if (entry.progress == Progress::done && !is_pair(entry))
      progress.done = std::max(progress.done, entry.collectives);
  }
  for (const auto& [name, group] : dump.groups) {
    if (group.status)
      by_name.try_emplace(name, "", group.status->enqueued, group.status->completed);
  }
  std::vector<trace::GroupProgress> all;
  all.reserve(by_name.size());
  for (const auto& [name, progress] : by_name)
    all.push_back({std::string{name}, progress.issued, progress.done});
  return all;
}

// A dump that was asked for no entries still tells that a collective of all ranks is open.
void add_call_of_status(const Dump& dump, trace::CollectiveLog& log) {
  const auto group = dump.groups.find(pytorch::default_group);
  if (!dump.entries.empty() || group == dump.groups.end()) return;
  const std::optional<Group::Status>& status = group->second.status;
  if (status && status->enqueued > status->completed)
    log.calls.push_back(
        {.group = group->first, .sequence = status->completed + 1, .progress = Progress::queued});
}

}  // namespace

trace::Standstill standstill_of(Dump dump, pickle::Document& document) {
  trace::Standstill standstill{.is_flight_record = true};
  for (const Entry& entry : dump.entries) {
    standstill.since_ns = std::max(standstill.since_ns, entry.created_ns);
    standstill.seen_ns = std::max({standstill.seen_ns, entry.created_ns, entry.completed_ns});
  }
  if (was_moving(dump.entries)) standstill.resumed_ns = standstill.seen_ns;
  end_retired_entries(dump.entries);
  end_orphaned_batches(dump);
  resolve_batches(dump.entries);
  doubt_last_calls(dump.entries, document);
  const std::set<std::string_view> unnumbered = unnumbered_groups(dump.entries);
  for (Entry& entry : dump.entries) {
    if (unnumbered.contains(entry.group)) entry.collectives = absent;
  }

  trace::CollectiveLog& log = standstill.collectives;
  log.groups = progress_of_groups(dump);
  for (const Entry* entry : worth_keeping(dump.entries)) {
    log.calls.push_back({.name = std::string{entry->name},
                         .group = std::string{entry->group},
                         .direction = direction_of(*entry),
                         .peer = is_pair(*entry) ? peer_of(*entry, dump) : absent,
                         .sequence = is_pair(*entry) ? absent : entry->collectives,
                         .inputs = inputs_of(document, *entry),
                         .issued_ns = entry->created_ns,
                         .progress = entry->progress,
                         .stack = stack_of(document, *entry)});
  }
  add_call_of_status(dump, log);
  return standstill;
}

}  // namespace stepscope::importers::flight
