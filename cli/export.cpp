#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>

#include "analyzer/link/steps/steps.h"
#include "base/error.h"
#include "cli/analysis.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/export/targets.h"
#include "exporters/formats/formats.h"
#include "exporters/formats/size.h"
#include "inputs/file_kinds.h"
#include "inputs/listing.h"

namespace stepscope::cli {
namespace {

using exporters::DetailFile;
using exporters::RankPieces;
using Extent = trace::Selection::Extent;
using Ranks = std::span<const trace::RankEvents* const>;

struct Format {
  std::string_view name;
  decltype(&exporters::write_chrome) write;
  // What is enough to read of a recording for some of its steps. A sample is enough for all, too.
  Extent extent = Extent::excerpt;
  bool joins_ranks = false;
  decltype(&exporters::check_chrome_size) check_size = nullptr;
};

constexpr auto formats = std::to_array<Format>({
    {.name = "chrome",
     .write = exporters::write_chrome,
     .check_size = exporters::check_chrome_size},
    {"memory-raw", exporters::write_memory_raw},
    {"memory-json", exporters::write_memory_json},
    {"memory-html", exporters::write_memory_html, Extent::sample},
    {"folded", exporters::write_folded, Extent::excerpt, true},
    // Its times count from the first event of all.
    {"csv", exporters::write_event_csv, Extent::all, true, exporters::check_csv_size},
});

// The markers of another tool may prove not to be the steps, which only all of its events can tell.
bool has_only_recordings(const inputs::Job& job) {
  const auto is_recorded = [](const trace::Source& source) {
    return read_facts(source).tool == trace::Tool::recorder;
  };
  return job.can_be_read_again() &&
         std::ranges::all_of(inputs::list_inputs(job.paths()).files, [&](const auto& file) {
           return inputs::is_plain_trace(file.path) &&
                  std::ranges::any_of(importers::glance_at(file.path).sources, is_recorded);
         });
}

class ExportCommand final : public Command {
 public:
  About about() const override {
    return {"export", "Write a trace in another tool's format.",
            "stepscope export run.sqlite --format chrome -o run.json.gz"};
  }

  void declare(Arguments& arguments) override {
    inputs_.declare(arguments);
    std::vector<std::string> names;
    names.reserve(formats.size());
    for (const Format& format : formats) names.emplace_back(format.name);
    arguments.add(format_name_, {.names = "--format",
                                 .help = "What to write.",
                                 .value_name = "NAME",
                                 .required = true,
                                 .choices = names});
    arguments.add(output_, {.names = "-o,--output",
                            .help = "The file to write; - is standard output. %r stands for the "
                                    "rank, and a name that ends in .gz is compressed.",
                            .value_name = "FILE",
                            .required = true});
    arguments.add(steps_, {"--steps", "Only the steps numbered A to B, both included.", "A:B"});
    inputs_.declare_step_range(arguments);
    arguments.add(rank_, {"--rank", "Export this rank only.", "N"});
    arguments.add(
        device_,
        {"--device", "Whose memory, such as cpu or cuda:0. By default, that with the highest peak.",
         "DEVICE"});
    arguments.add(force_, {"--force", "Replace FILE even if it is a trace."});
  }

  int run() override {
    if (device_ && !format_name_.starts_with("memory-"))
      throw Error{"--device is only for the memory formats"};
    if (steps_) range_ = parse_steps(*steps_);
    title_ = inputs_.title();
    ExportTargets targets{output_, inputs_.paths(), force_};

    const bool tries_excerpt = steps_ && format().extent == Extent::excerpt &&
                               !inputs_.has_step_range() && has_only_recordings(inputs_.job());
    if (tries_excerpt) export_job(Extent::excerpt, targets);
    // An excerpt is empty where the steps must be inferred, and cannot tell which others there are.
    if (!has_exported_)
      export_job(format().extent == Extent::sample ? Extent::sample : Extent::all, targets);
    if (!has_exported_) throw Error{title_, why_nothing()};
    targets.commit();
    if (range_ != trace::StepRange{} && !has_detail_)
      say("those steps have only their summaries, and no detail");
    return 0;
  }

 private:
  const Format& format() const { return *std::ranges::find(formats, format_name_, &Format::name); }

  std::string why_nothing() const {
    if (!chosen_rank_)
      return rank_ ? "there is no rank " + std::to_string(*rank_) : "there is nothing to export";
    if (!other_steps_) return "there are no steps to choose from";
    return fmt::format("no step is in that range; the steps are {} to {}", other_steps_->first,
                       other_steps_->last);
  }

  void export_job(Extent extent, ExportTargets& targets) {
    const trace::Selection selection{.extent = extent, .steps = range_};
    const auto read = [&](const inputs::Job::Fill& fill) {
      exporters::LongModelBuilder builder;
      builder.selection = selection;
      fill(builder);
      return std::move(builder).finish();
    };
    // Ranges become steps only among all events, and a sample has its own limit.
    const bool holds_all = inputs_.has_step_range() || extent == Extent::sample;
    // A later input may add to a rank, which is then exported anew. Only a file can be taken back.
    const bool reads_at_once = format().joins_ranks || targets.is_stream();
    std::optional<exporters::LongModel> whole;
    inputs_.open([&](const inputs::Job& job) {
      if (reads_at_once && holds_all) {
        whole = {job.read(selection)};
      } else if (reads_at_once) {
        whole = read([&](trace::Sink& sink) { job.fill(sink); });
      } else if (holds_all) {
        job.read_by_rank(selection,
                         [&](const trace::Model& model) { export_ranks(model, nullptr, targets); });
      } else {
        job.fill_by_rank([&](const inputs::Job::Fill& fill) {
          const exporters::LongModel batch = read(fill);
          export_ranks(batch.model, batch.detail.get(), targets);
        });
      }
    });
    if (whole) export_ranks(whole->model, whole->detail.get(), targets);
  }

  void export_ranks(const trace::Model& model, const DetailFile* detail, ExportTargets& targets) {
    std::map<std::string, std::vector<const trace::RankEvents*>> by_target;
    for (const trace::RankEvents& events : model.ranks) {
      if (rank_.value_or(events.rank) != events.rank) continue;
      if (chosen_rank_.value_or(events.rank) != events.rank && !targets.is_by_rank() &&
          !format().joins_ranks) {
        throw Error{title_, "there are several ranks, and a " + format_name_ +
                                " file holds one; put %r in its name, or give --rank"};
      }
      chosen_rank_ = events.rank;
      by_target[targets.name_for(events.rank)].push_back(&events);
    }
    for (const auto& [name, ranks] : by_target) export_file(model, detail, ranks, name, targets);
  }

  void export_file(const trace::Model& model, const DetailFile* detail, Ranks ranks,
                   const std::string& name, ExportTargets& targets) {
    const std::int64_t origin_ns = model.origin_ns.value_or(0);
    exporters::ExportContext context{
        .title = title_,
        .origin_ns = origin_ns,
        .chrome_base_ns = exporters::choose_chrome_base_ns(origin_ns, chrome_base_ns_),
        .device = device_,
        .shares_file = ranks.size() > 1};
    chrome_base_ns_ = context.chrome_base_ns;
    if (format().check_size != nullptr && !has_warned_) {
      const auto warning = format().check_size({model.catalog, ranks, detail, range_});
      if (warning) say((name == "-" ? "the output " : name + ' ') + *warning);
      has_warned_ = warning.has_value();
    }

    std::optional<RankPieces> rank;
    const auto go_to_next_rank = [&] {
      while (!ranks.empty()) {
        rank.emplace(model.catalog, *ranks.front(), detail, range_);
        ranks = ranks.subspan(1);
        if (has_wanted_steps(rank->summary())) return true;
      }
      return false;
    };
    if (!go_to_next_rank()) return;
    has_exported_ = true;
    targets.write(name, [&](exporters::Output& out) {
      for (bool has_rank = true; has_rank && rank; has_rank = go_to_next_rank()) {
        format().write(*rank, context, out);
        context.begins_file = false;
      }
    });
  }

  bool has_wanted_steps(const analyzer::LinkedRank& rank) {
    has_detail_ |= std::ranges::any_of(rank.steps, &trace::Step::has_stored_detail);
    if (range_ == trace::StepRange{} || !rank.steps.empty()) return true;
    for (const trace::Step& step : analyzer::find_steps(rank)) {
      const trace::StepRange known =
          other_steps_.value_or(trace::StepRange{step.number, step.number});
      other_steps_ = {std::min(known.first, step.number), std::max(known.last, step.number)};
    }
    return false;
  }

  Inputs inputs_;
  std::string format_name_;
  std::string output_;
  std::optional<std::string> steps_;
  std::optional<std::int64_t> rank_;
  std::optional<std::string> device_;
  bool force_ = false;

  std::string title_;
  trace::StepRange range_;
  std::optional<std::int64_t> chosen_rank_;  // The latest.
  std::optional<std::int64_t> chrome_base_ns_;
  std::optional<trace::StepRange> other_steps_;  // Of the ranks that have none in the range.
  bool has_exported_ = false;
  bool has_detail_ = false;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace stepscope::cli
