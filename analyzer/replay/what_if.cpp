#include "analyzer/replay/what_if.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"

namespace stepscope::analyzer {
namespace {

// Slower than this, and times could overflow.
constexpr double least_speed = 0.001;

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::optional<double> parse_share_kept(std::string_view speed) {
  if (speed == "free") return 0;
  if (!speed.ends_with('x') && !speed.ends_with('X')) return std::nullopt;
  speed = trimmed(speed.substr(0, speed.size() - 1));
  double factor = 0;
  const auto [end, error] = std::from_chars(speed.begin(), speed.end(), factor);
  if (error != std::errc{} || end != speed.end() || !(factor >= least_speed)) return std::nullopt;
  return 1 / factor;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix) || text.substr(prefix.size()).starts_with(':')) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// By module. A recording of PyTorch has no spans for them: each operator names the one it is in.
std::vector<bool> match_modules(const LinkedRank& rank, const auto& matches) {
  std::vector<bool> found(rank.attribution.modules.size());
  const trace::SourceFacts& facts = rank.events.facts;
  if (facts.tool != trace::Tool::recorder || facts.framework != trace::Framework::pytorch)
    return found;
  for (std::size_t at = 1; at < found.size(); ++at)
    found[at] = matches(rank.attribution.modules[at].path);
  return found;
}

}  // namespace

WhatIf::WhatIf(std::string_view question) : question_{question} {
  const std::size_t equals = question.rfind('=');
  std::string_view pattern = trimmed(question.substr(0, equals));
  on_host_ = !take_prefix(pattern, "gpu:");
  on_gpu_ = !take_prefix(pattern, "host:");
  const std::optional<double> keeps = parse_share_kept(trimmed(question.substr(equals + 1)));
  if (equals == std::string_view::npos || pattern.empty() || !keeps) {
    throw Error{fmt::format(
        "--what-if takes a part of a name and a speed, as in 'gemm=2x' or 'nccl=free', not '{}'",
        question)};
  }
  pattern_ = pattern;
  keeps_ = *keeps;
}

// The pieces between stars, in order, anywhere in the name and in any case.
bool WhatIf::matches(std::string_view name) const {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const auto piece : std::views::split(pattern_, '*')) {
    if (piece.empty()) continue;
    const auto found = std::ranges::search(name, piece, {}, lower, lower);
    if (found.empty()) return false;
    name = {found.end(), name.end()};
  }
  return true;
}

WhatIf::Change WhatIf::apply_to(const LinkedRank& rank) const {
  std::vector<bool> site_matches(rank.catalog.site_count());
  for (std::size_t site = 1; site < site_matches.size(); ++site) {
    site_matches[site] = matches(rank.catalog.name(static_cast<trace::SiteId>(site)));
  }
  const auto fits = [&](const auto& event) {
    return site_matches[static_cast<std::size_t>(event.site)];
  };

  const std::vector<bool> module_matches =
      match_modules(rank, [this](std::string_view path) { return matches(path); });
  const auto span_fits = [&](const trace::Span& span) {
    const auto at = static_cast<SpanIndex>(&span - rank.events.spans.data());
    return fits(span) || module_matches[rank.attribution.of(at).module];
  };

  Change change;
  for (const GpuIndex at : rank.work_by_issue) {
    if (!on_gpu_ || !fits(rank.events.gpu[at])) continue;
    change.edit.scale_gpu(at, keeps_);
    change.matches += rank.steady.contains(rank.launches[at].issued_ns);
  }
  for (const SpanIndex at : rank.selected_spans()) {
    const trace::Span& span = rank.events.spans[at];
    if (!span_fits(span) || rank.enclosing(rank.nesting.parent[at], span_fits) != no_span) continue;
    const std::vector<GpuIndex> work =
        on_gpu_ ? rank.work_launched_by(at) : std::vector<GpuIndex>{};
    const bool changes_host = on_host_ && rank.is_in_loop(span);
    for (const GpuIndex event : work) change.edit.scale_gpu(event, keeps_);
    if (changes_host) change.edit.scale_host(interval_of(span), keeps_);
    const bool adds_work =
        std::ranges::any_of(work, [&](GpuIndex event) { return !fits(rank.events.gpu[event]); });
    change.matches += (changes_host || adds_work) && rank.steady.contains(span.start_ns);
  }
  for (std::size_t at = 0; at < rank.collectives.size(); ++at) {
    const Collective& collective = rank.collectives[at];
    if (!on_host_ || collective.kernel != no_gpu_event || !fits(rank.events.spans[collective.span]))
      continue;
    change.edit.host_collectives.push_back({at, keeps_});
    change.matches += rank.steady.contains(collective.time.start_ns);
  }
  return change;
}

}  // namespace stepscope::analyzer
