#include "viewer/model/timeline/search.h"

#include <algorithm>
#include <limits>

namespace stepscope::viewer {
namespace {

constexpr std::int64_t earliest_ns = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t latest_ns = std::numeric_limits<std::int64_t>::max();

char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

}  // namespace

bool mentions(std::string_view text, std::string_view part) {
  return part.empty() || !std::ranges::search(text, part, {}, lower, lower).empty();
}

Search::Search(const Document& document, std::string query)
    : document_{&document}, query_{std::move(query)} {
  if (query_.empty()) return;
  const trace::Catalog& catalog = document.model.catalog;
  for (std::size_t id = 0; id < catalog.site_count(); ++id) {
    const auto site = static_cast<trace::SiteId>(id);
    sites_.push_back(mentions(catalog.name(site), query_) ||
                     mentions(document.look_of(site).label, query_));
  }
  for (std::size_t rank = 0; rank < document.ranks.size(); ++rank) {
    const analyzer::LinkedRank& linked = document.ranks[rank].linked;
    std::vector<bool>& modules = modules_.emplace_back();
    for (const auto& module : linked.attribution.modules)
      modules.push_back(mentions(module.path, query_));
    std::vector<bool>& frames = frames_.emplace_back();
    const std::size_t bars = document.ranks[rank].tracks->stack_bars.size();
    for (const analyzer::Frame& frame : linked.stacks.frames) {
      if (bars == 0) break;
      frames.push_back(
          mentions(analyzer::brief_name(frame.function, frame.file, frame.line), query_));
    }
    for (const auto& [type, size] :
         {std::pair{EventType::stack, bars}, std::pair{EventType::span, linked.events.spans.size()},
          std::pair{EventType::gpu, linked.events.gpu.size()}}) {
      List list{rank, type};
      for (std::uint32_t at = 0; at < size; ++at) {
        if (matches({rank, type, at})) list.events.push_back(at);
      }
      if (!list.events.empty()) lists_.push_back(std::move(list));
    }
  }
}

bool Search::matches(const EventRef& event) const {
  if (query_.empty()) return false;
  const trace::RankEvents& events = document_->model.ranks[event.rank];
  if (event.type == EventType::gpu)
    return sites_[static_cast<std::size_t>(events.gpu[event.index].site)];
  if (event.type == EventType::stack) {
    const analyzer::StackBar& bar = document_->ranks[event.rank].tracks->stack_bars[event.index];
    return !bar.is_state() && frames_[event.rank][bar.frame];
  }
  if (event.type != EventType::span) return false;
  const trace::SiteId site = events.spans[event.index].site;
  if (sites_[static_cast<std::size_t>(site)]) return true;
  if (document_->model.catalog[site].kind != trace::Kind::module) return false;
  const analyzer::Attribution& attribution = document_->ranks[event.rank].linked.attribution;
  return modules_[event.rank][attribution.of(event.index).module];
}

std::size_t Search::count() const {
  std::size_t sum = 0;
  for (const List& list : lists_) sum += list.events.size();
  return sum;
}

std::size_t Search::count_before(const List& list, const Key& key) const {
  const auto key_at = [&](std::uint32_t at) { return key_of({list.rank, list.type, at}); };
  return std::ranges::lower_bound(list.events, key, {}, key_at) - list.events.begin();
}

std::size_t Search::place_of(const EventRef& match) const {
  std::size_t sum = 0;
  for (const List& list : lists_) sum += count_before(list, key_of(match));
  return sum;
}

// The first at or after the key, or the last before it.
std::optional<EventRef> Search::nearest(const Key& key, Direction direction) const {
  const bool is_forward = direction == Direction::next;
  for (const Key& from : {key, Key{is_forward ? earliest_ns : latest_ns, {}}}) {
    std::vector<Key> candidates;
    for (const List& list : lists_) {
      const std::size_t before = count_before(list, from);
      if (before == (is_forward ? list.events.size() : 0)) continue;
      candidates.push_back(
          key_of({list.rank, list.type, list.events[is_forward ? before : before - 1]}));
    }
    if (!candidates.empty())
      return (is_forward ? std::ranges::min(candidates) : std::ranges::max(candidates)).second;
  }
  return std::nullopt;
}

std::optional<EventRef> Search::from_time(std::int64_t time_ns, Direction direction) const {
  return nearest({time_ns, {}}, direction);
}

std::optional<EventRef> Search::from_event(const EventRef& event, Direction direction) const {
  Key key = key_of(event);
  if (direction == Direction::next) ++key.second.index;
  return nearest(key, direction);
}

std::vector<std::int64_t> Search::marks(const Interval& time, std::int64_t gap_ns) const {
  std::vector<std::int64_t> times_ns;
  for (const List& list : lists_) {
    for (std::int64_t from_ns = time.start_ns;; from_ns = times_ns.back() + gap_ns) {
      const std::size_t at = count_before(list, {from_ns, {}});
      if (at == list.events.size()) break;
      const std::int64_t start_ns = key_of({list.rank, list.type, list.events[at]}).first;
      if (start_ns >= time.end_ns) break;
      times_ns.push_back(start_ns);
    }
  }
  return times_ns;
}

}  // namespace stepscope::viewer
