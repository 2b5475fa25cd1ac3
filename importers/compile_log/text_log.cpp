#include "importers/compile_log/text_log.h"

#include <set>

#include "importers/compile_log/text.h"

namespace stepscope::importers::compile_log {
namespace {

using trace::CompileAction;

// How far a message may run on in lines that have no header to tell whose they are.
constexpr std::int64_t max_bare_lines = 200;
constexpr std::string_view device_copy = "DeviceCopy in input program";

// "Recompiling function NAME in FILE:LINE". Version 2.1 prints a tuple of that and the guard.
std::optional<Entry> parse_recompile(std::string_view body) {
  constexpr std::string_view words = "Recompiling function ";
  const auto rest = after(body, words);
  if (!rest || before(body, words).ends_with("Error: ")) return std::nullopt;
  const std::string_view place = trimmed(before(after(*rest, " in ").value_or(""), "', "));
  if (!is_place(place)) return std::nullopt;
  Entry entry{.action = CompileAction::recompile,
              .function = {clipped(before(*rest, " in ")), clipped(place)}};
  if (const auto guard = after(*rest, "following guard failure: ")) {
    entry.guard = parse_guard(guard->substr(0, guard->find_last_of("'\"")));
  }
  return entry;
}

// The setting is [accumulated_]recompile_limit, which was [accumulated_]cache_size_limit.
bool is_limit_warning(std::string_view body) {
  return before(after(body, "torch._dynamo hit config.").value_or(""), " ").ends_with("_limit");
}

std::optional<Entry> parse_start(std::string_view body) {
  if (is_limit_warning(body)) return Entry{.action = CompileAction::limit_hit};
  if (trimmed(body).ends_with(device_copy)) {
    return Entry{.action = CompileAction::device_copy, .cause = std::string{device_copy}};
  }
  return parse_recompile(body);
}

// "function: 'NAME' (FILE:LINE)"
std::optional<Function> parse_function(std::string_view body) {
  const std::string_view rest = after(body, "function: '").value_or("");
  std::string_view place = after(rest, "' (").value_or("");
  place = place.substr(0, place.rfind(')') == npos ? 0 : place.rfind(')'));
  if (!is_place(place)) return std::nullopt;
  return Function{clipped(before(rest, "' (")), clipped(place)};
}

// A launcher's label ends where the indentation of a line without a header begins.
std::string_view without_label(std::string_view line) {
  for (const std::string_view start : {"File \"", "Graph Break Reason:", "- "}) {
    const std::size_t at = line.find(start);
    if (at != npos && (start != "- " || line.substr(0, at).ends_with("    ")))
      return line.substr(at);
  }
  return line;
}

// The functions that a log names with their first lines, by name and file.
class KnownFunctions {
 public:
  void add(const Entry& entry) {
    if (entry.function.name.empty()) return;
    by_place_.emplace(key_of(entry.function.name, entry.function.location), entry.function);
    if (!entry.id.frame.empty()) by_frame_.emplace(entry.id.frame, entry.function);
  }

  // The function that was being compiled, or else the one called `name` that holds the place.
  Function find(const CompileId& id, const std::string& name, const std::string& place) const {
    if (const auto known = by_frame_.find(id.frame); known != by_frame_.end()) return known->second;
    const Key key = key_of(name, place);
    if (auto next = by_place_.upper_bound(key); next != by_place_.begin()) {
      if ((--next)->first.first == key.first) return next->second;
    }
    return {name, place};
  }

 private:
  using Key = std::pair<std::string, std::uint32_t>;

  static Key key_of(const std::string& name, std::string_view place) {
    const std::size_t colon = place.rfind(':');
    return {name + ' ' + std::string{place.substr(0, colon)},
            parse_number<std::uint32_t>(place.substr(colon + 1)).value_or(0)};
  }

  std::map<Key, Function> by_place_;
  std::map<std::string, Function> by_frame_;
};

}  // namespace

bool TextLog::read(const LogLine& line, std::string_view opening) {
  ++line_count_;
  std::optional<GraphBreak> found_break = GraphBreak::starting_in(line.body);
  if (found_break && goes_on_with_warning(line, opening)) found_break.reset();
  std::optional<Entry> entry =
      found_break ? Entry{.action = CompileAction::graph_break} : parse_start(line.body);
  if (!entry) {
    if (Process* const process = continued_by(line, opening)) {
      go_on(*process, line.origin.empty() ? without_label(line.body) : line.body);
    }
    return false;
  }

  const Writer writer = parse_writer(without_escapes(opening), line.lead);
  Process& process = processes_[{writer, line.pid}];
  latest_ = &process;
  process.origin = line.origin;
  process.repeats_header = false;
  process.last_line = last_message_line_ = line_count_;
  process.account.rank = writer.rank;
  process.account.pid = line.pid;
  entry->time_ns = line.local_ns;
  entry->id = line.id;
  if (found_break) process.breaks.emplace(process.account.entries.size(), std::move(*found_break));
  if (entry->action == CompileAction::recompile) {
    start_recompile(process, std::move(*entry));
  } else {
    process.account.entries.push_back(std::move(*entry));
  }
  return true;
}

TextLog::Process* TextLog::continued_by(const LogLine& line, std::string_view opening) {
  const bool is_bare = line.origin.empty();
  if (latest_ == nullptr || (is_bare && line_count_ - last_message_line_ > max_bare_lines))
    return nullptr;
  const Writer writer = parse_writer(without_escapes(opening), line.lead);
  const auto found = processes_.find({writer, line.pid});
  if (is_bare) {
    // Another handler writes its header, and PyTorch's label, before the first line only.
    Process& process = found == processes_.end() ? *latest_ : found->second;
    const bool is_open = line_count_ - process.last_line <= max_bare_lines;
    return is_open && !process.repeats_header ? &process : nullptr;
  }
  if (found == processes_.end() || found->second.origin != line.origin) return nullptr;
  found->second.repeats_header = true;
  return &found->second;
}

bool TextLog::goes_on_with_warning(const LogLine& line, std::string_view opening) {
  if (!contains(line.body, "Graph break: from user code at")) return false;
  const Process* const process = continued_by(line, opening);
  if (process == nullptr) return false;
  const auto last = process->breaks.find(process->account.entries.size() - 1);
  return last != process->breaks.end() && last->second.is_warning() && last->second.place().empty();
}

void TextLog::start_recompile(Process& process, Entry entry) {
  std::vector<Entry>& entries = process.account.entries;
  process.account.facts.recompiles = true;
  if (entry.id.frame.empty()) {
    entry.id.variant = ++process.recompile_counts[entry.function];
  } else if (!entries.empty() && entries.back().action == CompileAction::recompile &&
             entries.back().id == entry.id && entries.back().time_ns == entry.time_ns) {
    return;  // Two handlers print each message.
  }
  entries.push_back(std::move(entry));
}

// The attempt that hits the limit has been announced as a recompile.
void TextLog::name_limit(Process& process, Function function) {
  std::vector<Entry>& entries = process.account.entries;
  entries.back().function = std::move(function);
  if (entries.size() < 2) return;
  Entry& attempt = entries[entries.size() - 2];
  const Entry& limit = entries.back();
  if (attempt.action != CompileAction::recompile || attempt.function != limit.function) return;
  if (!attempt.id.frame.empty() && !limit.id.frame.empty() && attempt.id != limit.id) return;
  attempt.action = CompileAction::limit_hit;
  entries.pop_back();
}

void TextLog::go_on(Process& process, std::string_view body) {
  std::vector<Entry>& entries = process.account.entries;
  Entry& entry = entries.back();
  body = trimmed(body);
  if (entry.action == CompileAction::graph_break) {
    process.breaks.at(entries.size() - 1).read(body);
  } else if (entry.action == CompileAction::recompile) {
    // One guard of each earlier variant follows. The first is of the one that ran last.
    if (entry.guard.text.empty() && take(body, "- ")) entry.guard = parse_guard(body);
  } else if (entry.action == CompileAction::limit_hit) {
    std::optional<Function> function = parse_function(body);
    if (function && entry.function.name.empty()) {
      name_limit(process, std::move(*function));
      return;
    }
    auto guard = after(body, "last reason: ");
    if (!guard) guard = after(body, "   reasons: ");
    if (!guard && body.starts_with("reasons: ")) guard = after(body, " ");
    if (guard && entry.guard.text.empty()) entry.guard = parse_guard(*guard);
  }
}

void TextLog::describe_breaks(Process& process) {
  std::vector<Entry>& entries = process.account.entries;
  KnownFunctions known;
  for (const Entry& entry : entries) known.add(entry);
  std::map<std::string, const GraphBreak*> first_told;  // By the place that they announce.
  std::set<std::pair<CompileId, std::string>> seen;
  std::vector<Entry> kept;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    Entry& entry = entries[index];
    if (const auto found = process.breaks.find(index); found != process.breaks.end()) {
      const GraphBreak& told = found->second;
      const GraphBreak& first = *first_told.emplace(told.announced_place(), &told).first->second;
      const GraphBreak& full = told.function().empty() ? first : told;
      process.account.facts.breaks |= !told.is_warning();
      // A compile that restarts meets its break again.
      if (!entry.id.frame.empty() && !seen.emplace(entry.id, full.place()).second) continue;
      entry.function = known.find(entry.id, full.function(), full.place());
      entry.cause = trace::word_break(told.cause(), full.place());
    } else if (entry.function.name.empty()) {
      // With no header and no function, it is only a mention, as in a script that filters it.
      if (entry.action == CompileAction::limit_hit && !entry.time_ns) continue;
      entry.function = known.find(entry.id, {}, {});
    }
    kept.push_back(std::move(entry));
  }
  entries = std::move(kept);
}

std::vector<Account> TextLog::finish() && {
  trace::CompileFacts facts{.limits = true};  // That warning is on by default.
  std::vector<Account> accounts;
  for (auto& [key, process] : processes_) {
    describe_breaks(process);
    facts |= process.account.facts;
    if (!process.account.entries.empty()) accounts.push_back(std::move(process.account));
  }
  // The processes of a job have the same TORCH_LOGS.
  for (Account& account : accounts) account.facts = facts;
  return accounts;
}

}  // namespace stepscope::importers::compile_log
