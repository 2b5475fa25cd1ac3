// Gives each moment to the first part that claims it.
#include <set>
#include <string>

#include "analyzer/link/host/loop_samples.h"
#include "analyzer/link/passes.h"
#include "base/large_array.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;

// Code between two operators that takes less than this is part of the cost of launching them.
constexpr std::int64_t short_pause_ns = 100'000;

struct HostActivity {
  Coverage loader, compile, collective, allocator, copy, operators;
};

// By site: whether it is the range "compile F", in which F runs for real as it is traced. PyTorch
// has no such range, and the operators in its compiles only run on fake tensors.
std::vector<bool> find_traced_calls(const LinkedRank& rank) {
  std::set<std::string, std::less<>> names;
  for (const trace::Compile& compile : rank.events.compiles)
    names.insert(std::string{"compile "}.append(rank.catalog[compile.function]));
  std::vector<bool> is_traced_call(rank.catalog.site_count());
  for (std::size_t at = 0; at < is_traced_call.size(); ++at) {
    const auto site = static_cast<trace::SiteId>(at);
    is_traced_call[at] =
        rank.catalog[site].kind == Kind::range && names.contains(rank.catalog.name(site));
  }
  return is_traced_call;
}

Coverage compile_events(const LinkedRank& rank) {
  Coverage compiles;
  for (const trace::Compile& compile : rank.events.compiles) compiles.add(interval_of(compile));
  return compiles;
}

Coverage collective_waits(const LinkedRank& rank) {
  Coverage waits;
  for (const Wait& wait : rank.waits) {
    if (wait.what == Wait::For::collective && wait.blocked) waits.add(wait.time);
  }
  return waits;
}

HostActivity read_host(const LinkedRank& rank) {
  HostActivity host;
  const std::vector<bool> is_traced_call = find_traced_calls(rank);
  Coverage traced_calls;
  for (const trace::Span& span : rank.events.spans) {
    if (!rank.is_in_loop(span)) continue;
    const trace::Site& site = rank.site(span);
    const Interval time = interval_of(span);
    if (site.role == Role::loader_wait || site.role == Role::loader_work) host.loader.add(time);
    if (site.role == Role::compile) host.compile.add(time);
    if (site.role == Role::collective_wait) host.collective.add(time);
    if (site.role == Role::device_allocation) host.allocator.add(time);
    if (site.kind == Kind::op && site.role == Role::copy) host.copy.add(time);
    if (is_traced_call[static_cast<std::size_t>(span.site)]) traced_calls.add(time);
    // With a GPU, only those in traced calls matter.
    if ((site.kind == Kind::op || site.kind == Kind::backward) &&
        (!rank.has_gpu_work() || traced_calls.contains(span.start_ns))) {
      host.operators.add(time);
    }
  }
  host.compile = (host.compile | compile_events(rank)) - (host.operators & traced_calls);
  host.collective = host.collective | collective_waits(rank);
  return host;
}

struct GpuActivity {
  Coverage compute, collective, copy;
  Coverage launching;  // From the operator that launches some work until that work starts.
};

GpuActivity read_gpu(const LinkedRank& rank) {
  std::vector<Interval> compute;
  std::vector<Interval> collective;
  std::vector<Interval> copy;
  std::vector<Interval> launching;
  reserve_large(compute, rank.work_by_issue.size());
  reserve_large(launching, rank.work_by_issue.size());
  const auto is_operator = [&](SpanIndex span) {
    if (span == no_span) return false;
    const Kind kind = rank.site(rank.events.spans[span]).kind;
    return kind == Kind::op || kind == Kind::backward;
  };
  for (const GpuIndex at : rank.work_by_issue) {
    const trace::GpuEvent& event = rank.events.gpu[at];
    const trace::Site& site = rank.site(event);
    const bool is_copy = site.kind == Kind::memcpy || site.kind == Kind::memset;
    auto& kernels = site.role == Role::collective ? collective : compute;
    (is_copy ? copy : kernels).push_back(interval_of(event));

    const Launch& launch = rank.launches[at];
    std::int64_t began_ns = launch.call == no_span ? event.start_ns : launch.issued_ns;
    if (is_operator(launch.op)) began_ns = rank.events.spans[launch.op].start_ns;
    if (began_ns - short_pause_ns < event.start_ns)
      launching.push_back({began_ns - short_pause_ns, event.start_ns});
  }
  return {Coverage{std::move(compute)}, Coverage{std::move(collective)}, Coverage{std::move(copy)},
          Coverage{std::move(launching)}};
}

// A wait that empties the queue leaves the GPU idle until the host has launched again. It is to
// blame for no more than the lead that it cost the host: the time in which the GPU still worked.
Coverage idle_after_syncs(const LinkedRank& rank, const Coverage& idle) {
  Coverage stalls;
  for (const Wait& wait : rank.waits) {
    if (wait.what != Wait::For::gpu_result || !wait.blocked) continue;
    const std::int64_t end_ns = wait.time.end_ns;
    const std::int64_t lead_ns = wait.time.duration_ns() - idle.overlap_ns(wait.time);
    for (const Interval& gap : idle.parts_in({end_ns - 1, end_ns + 1})) {
      if (gap.start_ns <= wait.time.start_ns) continue;
      stalls.add({gap.start_ns, std::min(gap.end_ns, end_ns + lead_ns)});
    }
  }
  return stalls;
}

// Where the loop runs Python code: a trace with stacks shows no operator and no call to the GPU.
Coverage python_time(const LinkedRank& rank, const Interval& whole) {
  if (!script_thread(rank)) return {};
  Coverage native;
  bool has_operators = false;
  for (const trace::Span& span : rank.events.spans) {
    const Kind kind = rank.site(span).kind;
    if (!rank.is_in_loop(span)) continue;
    has_operators |= kind == Kind::op;
    if (kind == Kind::op || kind == Kind::backward || kind == Kind::runtime)
      native.add(interval_of(span));
  }
  return has_operators ? Coverage{native.gaps_in(whole)} : Coverage{};
}

// Those that no launch or sync explains.
Coverage long_parts(const Coverage& time) {
  Coverage parts;
  for (const Interval& part : time.parts()) {
    if (part.duration_ns() >= 10 * short_pause_ns) parts.add(part);
  }
  return parts;
}

class Division {
 public:
  explicit Division(const Interval& whole) {
    if (whole.duration_ns() > 0) rest_.add(whole);
  }

  void claim(Part part, const Coverage& time) {
    Coverage claimed = rest_ & time;
    if (claimed.parts().empty()) return;
    parts_[part] = parts_[part].parts().empty() ? std::move(claimed) : parts_[part] | claimed;
    rest_ = rest_ - time;
  }
  const Coverage& rest() const { return rest_; }
  ByPart<Coverage> finish() && {
    parts_[Part::other_host] = std::move(rest_);
    return std::move(parts_);
  }

 private:
  Coverage rest_;
  ByPart<Coverage> parts_;
};

}  // namespace

ByPart<Coverage> divide_time(const LinkedRank& rank) {
  const HostActivity host = read_host(rank);
  const GpuActivity gpu = read_gpu(rank);
  Interval whole = extent_of(rank.events);
  for (const StepFacts& step : rank.step_facts)
    whole.end_ns = std::max(whole.end_ns, step.paced.end_ns);
  Division time{whole};
  time.claim(Part::evaluation, rank.pauses.evaluations.time);
  time.claim(Part::compute, gpu.compute);
  time.claim(Part::communication, gpu.collective);
  time.claim(Part::copy, gpu.copy);
  time.claim(Part::untraced, rank.untraced);
  const Coverage after_syncs = idle_after_syncs(rank, time.rest());

  time.claim(Part::checkpoint, rank.pauses.checkpoints.time);
  time.claim(Part::garbage_collection, rank.pauses.collections.time);
  time.claim(Part::loader, host.loader);
  time.claim(Part::compile, host.compile);
  time.claim(Part::communication, host.collective);
  time.claim(Part::allocator, host.allocator);
  time.claim(Part::untraced, rank.gpu_unknown);
  const Coverage python = python_time(rank, whole);
  if (rank.has_gpu_work()) {
    time.claim(Part::python, long_parts(python));
    time.claim(Part::host_sync, after_syncs);
    time.claim(Part::launch, gpu.launching);
  } else {
    time.claim(Part::copy, host.copy);
    time.claim(Part::compute, host.operators);
  }
  time.claim(Part::python, python);
  return std::move(time).finish();
}

}  // namespace stepscope::analyzer
