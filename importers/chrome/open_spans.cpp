#include "importers/chrome/open_spans.h"

#include <algorithm>
#include <ranges>

namespace stepscope::importers::chrome {
namespace {

constexpr std::ptrdiff_t deepest_search = 64;

bool is_asynchronous(const Event& event) { return event.phase != 'B' && event.phase != 'E'; }

}  // namespace

trace::ThreadId OpenSpans::place_of(const Event& begin) {
  if (!is_asynchronous(begin)) return tracks_.thread_of(begin);
  Pool& pool = pools_[{begin.pid.text(), std::string{begin.category}}];
  const auto [entry, is_new] = pool.by_id.try_emplace(begin.id.compact());
  if (is_new) {
    const std::size_t number =
        pool.free.empty() ? pool.by_id.size() : pool.free.extract(pool.free.begin()).value();
    entry->second = {number, tracks_.lane_of(begin, number)};
  }
  return entry->second.thread;
}

void OpenSpans::begin(const trace::Span& span) { open_[span.thread].push_back(span); }

std::optional<trace::Span> OpenSpans::end(const Event& event, const trace::Catalog& catalog) {
  const auto pop = [&](std::vector<trace::Span>& open) -> std::optional<trace::Span> {
    if (open.empty()) return std::nullopt;
    const auto searched = open.rbegin() + std::min(std::ssize(open), deepest_search);
    const auto named = std::find_if(open.rbegin(), searched, [&](const trace::Span& span) {
      return catalog.name(span.site) == event.name;
    });
    const auto ended = std::prev(named == searched ? open.end() : named.base());
    const trace::Span span = *ended;
    open.erase(ended);
    return span;
  };
  if (!is_asynchronous(event)) return pop(open_[tracks_.thread_of(event)]);

  Pool& pool = pools_[{event.pid.text(), std::string{event.category}}];
  const auto entry = pool.by_id.find(event.id.compact());
  if (entry == pool.by_id.end()) return std::nullopt;
  std::vector<trace::Span>& open = open_[entry->second.thread];
  const std::optional<trace::Span> span = pop(open);
  if (open.empty()) {
    pool.free.insert(entry->second.number);
    pool.by_id.erase(entry);
  }
  return span;
}

std::int64_t OpenSpans::count() const {
  std::int64_t count = 0;
  for (const std::vector<trace::Span>& open : open_ | std::views::values) count += std::ssize(open);
  return count;
}

}  // namespace stepscope::importers::chrome
