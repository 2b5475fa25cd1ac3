// Chains of element-wise work, each link of which reads and writes whole tensors.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "analyzer/evidence/attention.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/host/process.h"
#include "analyzer/link/wrapper_hooks.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/pytorch/settings.h"

namespace stepscope::analyzer {
namespace {

// Of the step.
constexpr Threshold least_share{"unfused-elementwise-share", 0.2};

// A shorter task costs its call, and not its memory.
constexpr std::int64_t least_kernel_ns = 8'000;
constexpr std::int64_t least_operator_ns = 100'000;
// An activation, a residual sum and a copy are in every model, and fusing them gains little.
constexpr int least_links = 3;
constexpr int least_links_on_cpu = 4;
// Without operators, a longer chain is taken for an optimizer's loop over the parameters.
constexpr std::size_t longest_unnamed_chain = 80;
// A fused chain passes over its tensors once, and now and then a link brings a further tensor.
// On a CPU, the pages that temporaries no longer need make up for that.
constexpr double further_links_keep = 0.15;
constexpr std::size_t most_modules_named = 3;

// "layers.*.mlp" for "layers.11.mlp", and "Norm" for "Net_0.Block_3.Norm_1", which a profile gives.
std::string without_numbers(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    const bool is_number =
        std::isdigit(static_cast<unsigned char>(letter)) != 0 &&
        (pattern.ends_with('.') || pattern.ends_with('_') || pattern.ends_with('*'));
    if (!is_number || !pattern.ends_with('*')) pattern += is_number ? '*' : letter;
  }
  if (!pattern.ends_with("_*") || std::isupper(static_cast<unsigned char>(pattern.front())) == 0)
    return pattern;
  pattern.resize(pattern.size() - 2);
  return pattern.substr(pattern.rfind('.') + 1);
}

class Chains {
 public:
  explicit Chains(const DeviceWork& work) : places{work.rank}, work_{work} {
    const std::vector<bool> is_attention = attention_tasks(work);
    const Tasks tasks = work.tasks;
    std::size_t start = 0;
    for (std::size_t at = 0; at <= tasks.size(); ++at) {
      if (at < tasks.size() && !is_attention[at] && is_link(tasks[at])) continue;
      const bool leads_to_update = at < tasks.size() && tasks[at].kind == WorkKind::update;
      const bool follows_update = start > 0 && tasks[start - 1].kind == WorkKind::update;
      const Tasks chain = tasks.subspan(start, at - start);
      start = at + 1;
      if (std::ssize(chain) < least_links) continue;
      const bool may_be_optimizers =
          chain.back().op == no_span &&
          (leads_to_update || follows_update || chain.size() > longest_unnamed_chain);
      if (!may_be_optimizers) add(chain);
    }
  }

  // The costliest first.
  std::vector<std::string> modules() const {
    std::map<std::string, std::int64_t> ns_by_pattern;
    for (const auto& [module, ns] : ns_by_module_) {
      const std::string& path = work_.rank.attribution.modules[module].path;
      if (module != no_module && !WrapperHooks::is_owner(path))
        ns_by_pattern[without_numbers(path)] += ns;
    }
    std::vector<std::string> names;
    while (!ns_by_pattern.empty() && names.size() < most_modules_named) {
      auto costliest = ns_by_pattern.extract(costliest_of(ns_by_pattern));
      if (costliest.mapped() < observed_ns / 10) break;
      names.push_back(std::move(costliest.key()));
    }
    return names;
  }

  Places places;
  Edit edit;
  std::int64_t count = 0;
  std::int64_t links = 0;
  std::int64_t observed_ns = 0;
  double saved_ns = 0;

 private:
  bool is_link(const Task& task) const {
    if (!is_fusable(task.kind)) return false;
    const Phase phase = work_.phase(task);
    return phase != Phase::optimizer && phase != Phase::data;
  }

  bool is_large(const Task& task) const {
    return task.ns >= (work_.is_on_gpu ? least_kernel_ns : least_operator_ns);
  }

  // A CPU computes these for longer than it waits for their memory, fused or not.
  bool stays(const Task& task) const {
    return !work_.is_on_gpu && (is_transcendental(task.kind) || task.kind == WorkKind::random);
  }

  // Between two links, the host calls the next one and gives a temporary's pages back. A longer gap
  // holds something else.
  void remove_gap_after(const Task& link) {
    const std::vector<trace::Span>& spans = work_.rank.events.spans;
    const Interval gap{spans[link.op].end_ns(), spans[(&link)[1].op].start_ns};
    if (gap.duration_ns() < link.ns) edit.scale_host(gap, 0);
  }

  void add(Tasks chain) {
    const auto large =
        std::ranges::count_if(chain, [&](const Task& each) { return is_large(each); });
    const auto computing = std::ranges::count_if(chain, [&](const Task& each) {
      return is_large(each) && each.kind != WorkKind::copy && each.kind != WorkKind::random;
    });
    const int least = work_.is_on_gpu ? least_links : least_links_on_cpu;
    if (large < least || computing < least - 1) return;
    const Task& longest = *std::ranges::max_element(chain, {}, &Task::ns);
    if (work_.called_by(longest, runs_compiled_graph) != no_span) return;

    const double others_keep = work_.is_on_gpu ? further_links_keep : 0;
    ++count;
    links += std::ssize(chain);
    for (const Task& task : chain) {
      if (!work_.is_on_gpu && &task != &chain.back()) remove_gap_after(task);
      const double keeps = &task == &longest || stays(task) ? 1 : others_keep;
      work_.scale(task, keeps, edit);
      saved_ns += (1 - keeps) * static_cast<double>(task.ns);
      // Random numbers would make a chain of any dropout on a CPU.
      if (stays(task) && task.kind == WorkKind::random) continue;
      observed_ns += task.ns;
      places.add(work_.issuer(task), task.ns);
      ns_by_module_[work_.rank.attribution.of(work_.issuer(task)).module] += task.ns;
    }
  }

  const DeviceWork& work_;
  std::map<ModuleIndex, std::int64_t> ns_by_module_;
};

std::string advise(const DeviceWork& work, const Chains& chains) {
  constexpr Wording means{.pytorch = "with torch.compile",
                          .engine = "with compile()",
                          .neutral = "with a compiler that fuses kernels, such as torch.compile"};
  const std::vector<std::string> modules = chains.modules();
  std::string what = fmt::format("{}", fmt::join(modules, ", "));
  if (what.empty())
    what = chains.places.costliest().empty() ? "the model" : "the function with that line";
  std::string fix = fmt::format("Compile {} {}, so that each chain becomes one pass over memory.",
                                what, means.for_trace(work.rank));
  if (!work.is_on_gpu && pytorch::hides_vector_library(loop_process(work.rank))) {
    fix +=
        " Start Python with LD_PRELOAD=$CONDA_PREFIX/lib/libsleef.so, or this PyTorch compiles to "
        "slow scalar code.";
  }
  return fix;
}

Verdict check(const Subject& subject) {
  const DeviceWork work{subject.rank};
  Chains chains{work};
  const double share = work.share_of_steps(static_cast<double>(chains.observed_ns));
  const double least = subject.thresholds[least_share];
  if (chains.count == 0 || share < least || work.share_of_steps(chains.saved_ns) < least / 2)
    return Clean{};
  Finding finding{
      .title = "Chains of element-wise operators are not fused",
      .summary =
          fmt::format("They take {}, {} of the time, with {} {} in a chain on average",
                      per_step(work.rank, chains.observed_ns, format_duration), format_share(share),
                      chains.links / chains.count, work.is_on_gpu ? "kernels" : "operators"),
      .location = chains.places.costliest(),
      .fix = advise(work, chains),
      .assumption = work.is_on_gpu ? fmt::format("Assumes that a fused chain takes as long as its "
                                                 "longest link, and {} of the others.",
                                                 format_share(further_links_keep))
                                   : "Assumes that a fused chain takes as long as its longest link "
                                     "and its transcendental functions.",
      .evidence = {{"chains", chains.count}, {"links", chains.links}, {"share_of_step", share}},
      .observed_ns = chains.observed_ns,
      .doubt = work.is_on_gpu ? Doubt{0.6, 1.15} : Doubt{0.5, 1.6},
  };
  return Diagnosis{std::move(finding), std::move(chains.edit)}.at(
      chains.places.weighed(share, least));
}

}  // namespace

Rule unfused_elementwise_rule() {
  return {.name = "unfused-elementwise",
          .needs = DeviceWork::needs(),
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
