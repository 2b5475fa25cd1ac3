#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>

#include "base/error.h"
#include "base/output_file.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/outputs.h"
#include "exporters/formats/formats.h"
#include "inputs/file_kinds.h"

namespace stepscope::cli {
namespace {

using exporters::Output;
using Ranks = std::vector<const trace::RankEvents*>;

struct Format {
  std::string_view name;
  decltype(&exporters::write_chrome) write;
  bool joins_ranks = false;
};

constexpr auto formats = std::to_array<Format>({
    {"chrome", exporters::write_chrome},
    {"memory-raw", exporters::write_memory_raw},
    {"memory-json", exporters::write_memory_json},
    {"memory-html", exporters::write_memory_html},
    {"folded", exporters::write_folded, true},
    {"csv", exporters::write_event_csv, true},
});

constexpr std::string_view rank_mark = "%r";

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
    if (!is_by_rank()) check_target(output_);

    std::optional<trace::Model> whole;
    inputs_.open([&](const inputs::Job& job) {
      // A later input may add to a rank, which is then exported anew. Only a file can be taken
      // back.
      if (format().joins_ranks || is_stream(output_)) {
        whole = job.read();
      } else {
        job.read_by_rank({}, [this](const trace::Model& model) { export_ranks(model); });
      }
    });
    if (whole) export_ranks(*whole);
    if (!exported_rank_) {
      throw Error{inputs_.title(), rank_ ? "there is no rank " + std::to_string(*rank_)
                                         : "there is nothing to export"};
    }
    for (auto& [target, file] : unfinished_) file.commit();
    flush_results();
    return 0;
  }

 private:
  static bool is_stream(const std::string& path) {
    return is_standard_output(path) || inputs::is_stream(path);
  }

  const Format& format() const { return *std::ranges::find(formats, format_name_, &Format::name); }
  bool is_by_rank() const { return output_.find(rank_mark) != std::string::npos; }

  std::string target_of(std::int64_t rank) const {
    std::string target = output_;
    for (auto at = target.find(rank_mark); at != std::string::npos; at = target.find(rank_mark))
      target.replace(at, rank_mark.size(), std::to_string(rank));
    return target;
  }

  void check_target(const std::string& target) const {
    if (is_stream(target)) return;
    check_writable(target);
    inputs_.protect_from(target);
    // As in `export -o *.json`, where the first trace is taken for the output.
    if (!force_ && inputs::is_trace_file(target))
      throw Error{target, "this is a trace; --force replaces it"};
  }

  void export_ranks(const trace::Model& model) {
    std::map<std::string, Ranks> by_target;
    for (const trace::RankEvents& events : model.ranks) {
      if (rank_.value_or(events.rank) != events.rank) continue;
      if (exported_rank_.value_or(events.rank) != events.rank && !is_by_rank() &&
          !format().joins_ranks) {
        throw Error{inputs_.title(), "there are several ranks, and a " + format_name_ +
                                         " file holds one; put %r in its name, or give "
                                         "--rank"};
      }
      exported_rank_ = events.rank;
      by_target[target_of(events.rank)].push_back(&events);
    }
    for (const auto& [target, ranks] : by_target) {
      if (is_by_rank()) check_target(target);
      write_target(target, model, ranks);
    }
  }

  void write_target(const std::string& target, const trace::Model& model, const Ranks& ranks) {
    const auto make = [&](const WritePiece& write) {
      Output out{write, target.ends_with(".gz") ? Output::Encoding::gzip : Output::Encoding::plain};
      write_ranks(model, ranks, out);
    };
    if (is_standard_output(target)) {
      make([](std::string_view piece) {
        std::cout << piece;
        flush_results();
      });
    } else if (is_stream(target)) {
      write_pieces(target, make);
    } else {
      const ProgressLine catches_interrupts{"Writing"};
      unfinished_.erase(target);
      const OutputFile& file = unfinished_.try_emplace(target, target).first->second;
      std::ofstream stream{file.path(), std::ios::binary};
      const auto check = [&] {
        if (!stream) throw Error{target, std::string{"cannot write: "} + std::strerror(errno)};
      };
      make([&](std::string_view piece) {
        stream << piece;
        check();
        ProgressLine::check_interrupt();
      });
      stream.close();
      check();
    }
  }

  void write_ranks(const trace::Model& model, const Ranks& ranks, Output& out) {
    const std::int64_t origin_ns = model.origin_ns.value_or(0);
    const std::int64_t base_ns = exporters::choose_chrome_base_ns(origin_ns, chrome_base_ns_);
    chrome_base_ns_ = base_ns;
    for (const trace::RankEvents* events : ranks) {
      format().write(analyzer::LinkedRank{model.catalog, *events},
                     {.title = inputs_.title(),
                      .origin_ns = origin_ns,
                      .chrome_base_ns = base_ns,
                      .device = device_,
                      .shares_file = ranks.size() > 1,
                      .begins_file = events == ranks.front()},
                     out);
    }
    out.finish();
  }

  Inputs inputs_;
  std::string format_name_;
  std::string output_;
  std::optional<std::int64_t> rank_;
  std::optional<std::string> device_;
  bool force_ = false;

  std::optional<std::int64_t> exported_rank_;
  std::optional<std::int64_t> chrome_base_ns_;
  // They take their targets' places together, once every input has been read.
  std::map<std::string, OutputFile> unfinished_;
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace stepscope::cli
