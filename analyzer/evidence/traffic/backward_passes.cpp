// A recording has a range for each pass. A profile has only autograd's nodes, whose numbers fall
// within a pass. There a pass also ends where the loop does something that no pass does.
#include "analyzer/evidence/traffic/backward_passes.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "analyzer/link/steps/step_passes.h"
#include "dialects/pytorch/stacks.h"
#include "dialects/pytorch/wrappers.h"

namespace stepscope::analyzer {
namespace {

using pytorch::Duty;
using trace::Kind;
using trace::Role;

class PassFinder {
 public:
  explicit PassFinder(const LinkedRank& rank) : rank_{rank} {}

  std::vector<BackwardPass> run() && {
    for (SpanIndex index = 0; index < rank_.events.spans.size(); ++index) {
      const trace::Span& span = rank_.events.spans[index];
      if (!rank_.is_in_loop(span) ||
          (!passes_.empty() && span.start_ns < passes_.back().time.end_ns))
        continue;
      const trace::Site& site = rank_.site(span);
      if (site.role == Role::backward_pass) {
        begin(span, index);
        is_open_ = false;
      } else if (site.kind == Kind::backward) {
        add_node(span);
      } else {
        add_other(index);
      }
    }
    return std::move(passes_);
  }

 private:
  enum class Sign : std::uint8_t { none, forward, update, communicates };

  Sign read_sign(const trace::Span& span) const {
    const trace::Site& site = rank_.site(span);
    const Duty duty = pytorch::sign_of(rank_.name(span)).duty;
    if (site.role == Role::optimizer_step) return Sign::update;
    if (site.role == Role::collective || duty == Duty::asks || duty == Duty::passes_on)
      return Sign::communicates;
    const bool is_forward = is_heavy(site.role) || site.kind == Kind::module ||
                            duty == Duty::begins_forward ||
                            pytorch::is_compiled_region(rank_.name(span));
    return is_forward ? Sign::forward : Sign::none;
  }

  void add_other(SpanIndex index) {
    const trace::Span& span = rank_.events.spans[index];
    const auto [known, is_new] = signs_.try_emplace(span.site);
    if (is_new) known->second = read_sign(span);
    Sign sign = known->second;
    const Phase phase = rank_.attribution.of(index).phase;
    if (sign == Sign::none && phase == Phase::forward && span.sequence != trace::absent)
      sign = Sign::forward;
    if (sign == Sign::none || (sign == Sign::forward && phase == Phase::optimizer)) return;
    is_open_ = false;
    if (sign == Sign::communicates) return;
    close(span.start_ns);
    if (sign == Sign::update) forward_ns_.reset();
    has_updated_ |= sign == Sign::update;
    if (sign == Sign::forward && !forward_ns_) forward_ns_ = span.start_ns;
  }

  void add_node(const trace::Span& span) {
    if (span.sequence != trace::absent) {
      const auto [last, is_first] = last_sequences_.try_emplace(span.thread, span.sequence);
      if (span.sequence > last->second) is_open_ = false;
      last->second = span.sequence;
    }
    if (is_open_) {
      passes_.back().time.end_ns = span.end_ns();
      return;
    }
    begin(span, no_span);
    if (span.sequence != trace::absent) last_sequences_[span.thread] = span.sequence;
    is_open_ = true;
  }

  void begin(const trace::Span& span, SpanIndex call) {
    close(span.start_ns);
    passes_.push_back({interval_of(span), call, forward_ns_.value_or(span.start_ns)});
    passes_.back().follows_update = std::exchange(has_updated_, false);
    forward_ns_.reset();
    last_sequences_.clear();
  }

  void close(std::int64_t time_ns) {
    if (!passes_.empty()) passes_.back().until_ns = std::min(passes_.back().until_ns, time_ns);
  }

  const LinkedRank& rank_;
  std::vector<BackwardPass> passes_;
  bool is_open_ = false;  // The next node may belong to the last pass.
  bool has_updated_ = false;
  std::optional<std::int64_t> forward_ns_;
  std::map<trace::ThreadId, std::int64_t> last_sequences_;
  std::unordered_map<trace::SiteId, Sign> signs_;
};

}  // namespace

std::vector<BackwardPass> find_backward_passes(const LinkedRank& rank) {
  return PassFinder{rank}.run();
}

}  // namespace stepscope::analyzer
